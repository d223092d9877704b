"""Glides: a real still under a moving camera, with blur, changing light, glare and compression."""

from fractions import Fraction

import av
import cv2
import numpy as np

from polypseg.media.framing import bounds
from polypseg.media.view import find_view

RATE, SIZE = 30, (512, 448)
NEAREST = cv2.INTER_NEAREST


def wander(random, count, seconds):
    """A smooth path from -1 to 1 that turns about once in so many seconds."""
    phases, periods = random.uniform(0, 7, (2, 1)), RATE * seconds * random.uniform((1.5, 0.6), (3, 1.2))[:, None]
    return (np.sin(2 * np.pi * np.arange(count) / periods + phases) * [[0.7], [0.3]]).sum(axis=0)


def glide(image, mask, random, count, leaves=False, size=SIZE):
    """(frame, uint8 mask) pairs. With `leaves`, the camera swings to the wall for a second, and comes back."""
    view = find_view(image)
    image, mask = cv2.resize(image[view.slices], size), cv2.resize(mask[view.slices], size, interpolation=NEAREST)
    width, height = size
    across, down = np.abs(np.mgrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j])[::-1]
    window = (across + down < 1.62).view(np.uint8)
    x, y, turn, zoom, light, glare_x, glare_y = (wander(random, count, seconds) for seconds in (1, 1, 2, 2, 1, 1, 1))
    step = np.arange(count) - count / 2
    away = np.clip((0.7 * RATE - np.abs(step)) / (0.2 * RATE), 0, 1) * leaves
    x = 0.08 * x + random.choice([-1, 1]) * away
    spots, glaring = random.normal(0, 0.03, (4, 4)), random.random() < 0.5
    wall = cv2.resize(cv2.blur(cv2.resize(image, (4, 4), interpolation=cv2.INTER_AREA), (3, 3)), size)
    for n in range(count):
        matrix = cv2.getRotationMatrix2D((width / 2, height / 2), 15 * turn[n], 1.15 + 0.12 * zoom[n])
        matrix[:, 2] += x[n] * width, 0.08 * y[n] * height
        edge = cv2.BORDER_TRANSPARENT if away[n] else cv2.BORDER_REPLICATE
        frame = cv2.warpAffine(image, matrix, size, wall.copy(), borderMode=edge)
        speed = abs(x[n] - x[n - 1]) * width if n else 0
        frame = cv2.convertScaleAbs(cv2.blur(frame, (1 + round(speed / 2), 1)), alpha=1 + 0.2 * light[n])
        for dx, dy, long, short in spots if glaring else ():
            centre = (0.5 + 0.25 * glare_x[n] + dx) * width, (0.5 + 0.25 * glare_y[n] + dy) * height
            axes = 3 + abs(long) * width, 2 + abs(short) * width / 2
            cv2.ellipse(frame, (centre, axes, 30), (255, 250, 245), cv2.FILLED, cv2.LINE_AA)
        yield cv2.bitwise_and(frame, frame, mask=window), cv2.warpAffine(mask, matrix, size, flags=NEAREST) * window


def write_video(path, frames, size, preset="veryfast"):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", RATE, {"preset": preset, "crf": "24"}, width=size[0], height=size[1])
        for number, image in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(image, "rgb24")
            frame.pts, frame.time_base = number, Fraction(1, RATE)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def write_glide(path, image, mask, seed):
    """Two seconds; for every third polyp three, in which it leaves the view. Its boxes are written beside it."""
    count, parts = cv2.connectedComponents(mask.view(np.uint8))
    leaves = count > 1 and seed % 3 == 0
    rows = ["frame,polyp,x0,y0,x1,y1"]

    def frames():
        moving = glide(image, parts.astype(np.uint8), np.random.default_rng(seed), RATE * (2 + leaves), leaves)
        for number, (frame, labels) in enumerate(moving):
            for polyp in range(1, count):
                if np.count_nonzero(labels == polyp) >= 100:
                    rows.append(",".join(map(str, (number, polyp, *bounds(labels == polyp)))))
            yield frame

    write_video(path, frames(), SIZE)
    path.with_suffix(".csv").write_text("\n".join(rows))
