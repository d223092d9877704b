"""1080p H.264 at the default settings. A tenth of its frames show a polyp, and none repeats."""

from itertools import cycle, islice

import av
import cv2
import numpy as np

from benchmarks.common import DATA, PROGRAM, eager_mask, labelled_frames, pranet, run, seconds
from benchmarks.glide_maker import glide, write_video
from polypseg.media.images import read_image

GLIDE_FRAMES, PLAIN_COUNT, SIZE, VIEW = 60, 20, (1920, 1080), (1280, 1080)


def stills():
    """(image, mask) pairs without end. Every tenth has a polyp."""
    polyps = cycle(each for each in labelled_frames() if each[1].any())
    clean = [image for image, mask in labelled_frames() if not mask.any()]
    if DATA:
        clean = [read_image(path) for path in sorted((DATA / "PolypFree/test").rglob("*.webp"))[::6]]
    for number, image in enumerate(cycle(clean)):
        yield next(polyps) if number % 10 == 5 else (image, np.zeros(image.shape[:2], bool))


def write_recording(path, glides):
    random, margin = np.random.default_rng(0), SIZE[0] - VIEW[0]
    frames = (
        cv2.copyMakeBorder(frame, 0, 0, margin, 0, cv2.BORDER_CONSTANT)
        for image, mask in islice(stills(), glides)
        for frame, _ in glide(image, mask.view(np.uint8), random, GLIDE_FRAMES, size=VIEW)
    )
    return write_video(path, frames, SIZE, "superfast")


def decode(path):
    with av.open(str(path)) as container:
        container.streams.video[0].codec_context.thread_type = "AUTO"
        return sum(1 for _ in container.decode(video=0))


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
    long, short = (write_recording(scratch / f"{glides}.mp4", glides) for glides in (30, 10))
    count, model = 30 * GLIDE_FRAMES, pranet()
    plain = PLAIN_COUNT / seconds(lambda: plain_loop(model, long, scratch / "plain.mp4"))
    bare, _ = run(*PROGRAM, "predict", long, "--no-overlay", "--out", scratch / "bare")
    yield "no overlay, whole process", count / bare, "OpenCV and eager PraNet", plain, "frames/s"
    yield "no overlay, whole process", count / bare, "decoding alone", count / seconds(lambda: decode(long)), "frames/s"
    whole, long_memory = run(*PROGRAM, "predict", long, "--out", scratch / "long")
    yield "with the overlay", count / whole, "OpenCV and eager PraNet", plain, "frames/s"
    _, short_memory = run(*PROGRAM, "predict", short, "--out", scratch / "short")
    yield f"peak memory, {count} frames", long_memory, "a third as many", short_memory, "MB"
