"""The delay on a loopback stream that outruns the model: from sending a frame to having its result."""

import socket
import threading
import time

import av
import numpy as np

from benchmarks.common import frames, median_ms, write_clip
from polypseg import Segmenter

SECONDS, SIZE = 5, (640, 512)


def send(server, clip, rate, sent):
    with server.accept()[0] as client, av.open(str(clip)) as source, client.makefile("wb", 0) as pipe:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with av.open(
            pipe, "w", "flv", container_options={"flush_packets": "1", "flvflags": "no_duration_filesize"}
        ) as target:
            stream, began = target.add_stream_from_template(source.streams.video[0]), time.perf_counter()
            for packet in (packet for packet in source.demux() if packet.size):
                time.sleep(max(0, began + len(sent) / rate - time.perf_counter()))
                sent.append(time.perf_counter())
                packet.stream = stream
                target.mux(packet)


def measure(scratch):
    for name, rate in (("accurate", 30), ("fast", 120)):
        clip = write_clip(
            scratch / f"{name}.mp4", SECONDS * rate, SIZE, {"preset": "ultrafast", "tune": "zerolatency"}, rate
        )
        segment, sent = Segmenter(name, device="cpu"), []
        alone = median_ms(lambda image, segment=segment: segment(image).polyps, frames(SIZE), 10)
        with socket.create_server(("127.0.0.1", 0)) as server:
            threading.Thread(target=send, args=(server, clip, rate, sent)).start()
            url = f"tcp://127.0.0.1:{server.getsockname()[1]}"
            seen = [(time.perf_counter() - sent[each.frame], each.dropped) for each in segment.video(url)]
        delay = 1000 * np.percentile([delay for delay, _ in seen], 95)
        yield (
            f"95th percentile, {name} at {rate} frames/s, {seen[-1][1]} of {len(sent)} dropped",
            delay,
            "one inference",
            alone,
            "ms",
        )
