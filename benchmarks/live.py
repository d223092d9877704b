"""A loopback stream at 30 frames a second: from sending a frame to having it on the page, or its result in Python."""

import socket
import threading
import time
from contextlib import contextmanager

import av
import numpy as np

from benchmarks.browser import page_of
from benchmarks.common import frames, median_ms, write_clip
from polypseg import Segmenter

SECONDS, RATE, SIZE = 20, 30, (1280, 720)
# The first seconds go to starting the browser.
SETTLED = 5 * RATE
RECORD_FRAMES = """() => {
    window.shown = [];
    const note = () => shown.push([Number(feed.dataset.frame), Date.now() / 1000]);
    new MutationObserver(note).observe(feed, { attributeFilter: ["data-frame"] });
}"""


def send(server, clip, sent):
    with server.accept()[0] as client, av.open(str(clip)) as source, client.makefile("wb", 0) as pipe:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        options = {"flush_packets": "1", "flvflags": "no_duration_filesize"}
        with av.open(pipe, "w", "flv", container_options=options) as target:
            stream, began = target.add_stream_from_template(source.streams.video[0]), time.time()
            for packet in (packet for packet in source.demux() if packet.size):
                time.sleep(max(0, began + len(sent) / RATE - time.time()))
                sent.append(time.time())
                packet.stream = stream
                target.mux(packet)


@contextmanager
def camera(clip):
    """Yields its URL, the time at which each frame was sent, and the thread that sends them."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        sent = []
        sender = threading.Thread(target=send, args=(server, clip, sent))
        sender.start()
        yield f"tcp://127.0.0.1:{server.getsockname()[1]}", sent, sender


def rate_and_lag(seen, sent):
    lags = [when - sent[frame] for frame, when in seen if frame >= SETTLED]
    return RATE * len(lags) / (len(sent) - SETTLED), 1000 * np.percentile(lags, 95)


def measure(scratch):
    clip = write_clip(scratch / "feed.mp4", SECONDS * RATE, SIZE, {"preset": "ultrafast", "tune": "zerolatency"}, RATE)
    fast = Segmenter("fast", device="cpu")
    alone = median_ms(lambda image: fast(image).polyps, frames(SIZE), 50)

    with camera(clip) as (url, sent, sender), page_of("live", url, "--out", scratch / "out") as page:
        page.evaluate(RECORD_FRAMES)
        sender.join()
        in_page = rate_and_lag(page.evaluate("shown"), sent)
    segmenter = Segmenter(device="cpu")
    segmenter.watch(every_frame=True)
    with camera(clip) as (url, sent, _):
        in_python = rate_and_lag([(each.frame, time.time()) for each in segmenter.video(url)], sent)

    for name, (rate, lag) in (("pictures on the page", in_page), ("results in Python", in_python)):
        yield name, rate, "the source", RATE, "frames/s"
        yield f"{name}, lag at the 95th percentile", lag, "one inference of fast", alone, "ms"
