"""1080p H.264 in, overlay out, with `fast`."""

from itertools import cycle, islice

import av
import cv2
import numpy as np

from benchmarks.common import PROGRAM, eager_mask, frames, median_ms, pranet, run, seconds, write_clip
from polypseg.inference.runtime import OnnxRuntime
from polypseg.media.video_writer import ENCODER_OPTIONS
from polypseg.model_info import locate_model
from polypseg.parallel import core_count

COUNT, PLAIN_COUNT, SIZE = 600, 20, (1920, 1080)


def decode(path):
    with av.open(str(path)) as container:
        container.streams.video[0].codec_context.thread_type = "AUTO"
        yield from container.decode(video=0)


def encode(decoded, path):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 30, dict(ENCODER_OPTIONS), width=SIZE[0], height=SIZE[1])
        for number, frame in enumerate(islice(cycle(decoded), COUNT)):
            frame.pts, frame.time_base, frame.pict_type = number, stream.codec_context.time_base, 0
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))


def plain_loop(model, source, target):
    capture, writer = (
        cv2.VideoCapture(str(source)),
        cv2.VideoWriter(str(target), cv2.VideoWriter.fourcc(*"mp4v"), 30, SIZE),
    )
    for _ in range(PLAIN_COUNT):
        image = capture.read()[1]
        mask = eager_mask(model, cv2.cvtColor(image, cv2.COLOR_BGR2RGB)).astype(np.uint8)
        writer.write(
            cv2.drawContours(
                image, cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], -1, (0, 255, 0), 3
            )
        )
    writer.release()


def measure(scratch):
    long, short = (write_clip(scratch / f"{n}.mp4", n, SIZE, {"preset": "superfast"}) for n in (COUNT, COUNT // 10))
    whole, long_memory = run(*PROGRAM, "predict", long, "--model", "fast", "--out", scratch / "out")
    _, short_memory = run(*PROGRAM, "predict", short, "--model", "fast", "--out", scratch / "out")
    yield f"peak memory, {COUNT} frames", long_memory, f"{COUNT // 10} frames", short_memory, "MB"

    network, decoded = OnnxRuntime(locate_model("fast"), core_count()), list(islice(decode(long), 106))
    parts = (
        1000 * seconds(lambda: sum(1 for _ in decode(long))) / COUNT,
        median_ms(network, frames((network.info.size,) * 2), 200),
        1000 * seconds(lambda: encode(decoded, scratch / "copy.mp4")) / COUNT,
    )
    alone = "decode {:.1f} + network {:.1f} + encode {:.1f}".format(*parts)
    yield "a frame, whole process", 1000 * whole / COUNT, alone, sum(parts), "ms"
    model = pranet()
    plain = seconds(lambda: plain_loop(model, long, scratch / "plain.mp4"))
    yield "throughput", COUNT / whole, "OpenCV and eager PraNet", PLAIN_COUNT / plain, "frames/s"
