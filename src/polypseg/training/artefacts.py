"""What goes wrong in a real frame, added to frames with and without a polyp so that none of it hints at either.

Each artefact changes one (S, S, 4) uint8 record, RGB and then the mask, in place.
"""

import math

import cv2
import numpy as np
from numpy.random import Generator

from polypseg.training.recipe import Artefacts

_GUIDE_GREEN = np.array([20, 170, 135])


def add_artefacts(record: np.ndarray, chances: Artefacts, random: Generator) -> None:
    """In the order in which light meets them: tissue, motion, sensor, the processor's overlay, the recorder."""
    steps = [
        (chances.glare, glare),
        (chances.motion_blur, motion_blur),
        (chances.defocus, defocus),
        (chances.colour_fringes, colour_fringes),
        (chances.darkness, darkness),
        (chances.guide_box, guide_box),
        (chances.compression, compression),
    ]
    for chance, artefact in steps:
        if random.random() < chance:
            artefact(record, random)


def glare(record: np.ndarray, random: Generator) -> None:
    """Clusters of white highlights, some in a washed-out halo. Half of them aim at the polyp, if there is one."""
    side = len(record)
    spots = np.zeros((side, side), np.uint8)
    polyp = np.argwhere(record[..., 3] > 127)
    for _ in range(random.integers(1, 4)):
        aimed = len(polyp) > 0 and random.random() < 0.5
        centre = random.choice(polyp)[::-1] if aimed else random.uniform(0.15, 0.85, 2) * side
        # Glare never hides a whole polyp, whose label would then be a guess.
        largest = min(0.05 * side, math.sqrt(len(polyp)) / 6) if aimed else 0.05 * side
        for _ in range(random.integers(1, 7)):
            x, y = centre + random.normal(0, 1.5 * largest, 2)
            width, height = 1 + 2 * largest * random.random() ** 2 * random.uniform(0.3, 1, 2)
            cv2.ellipse(spots, ((x, y), (width, height), random.uniform(0, 180)), (255,), cv2.FILLED)
    core = cv2.GaussianBlur(spots, (0, 0), random.uniform(0.5, 1.5)) / np.float32(255)
    halo = cv2.blur(cv2.blur(core, (side // 12 + 1,) * 2), (side // 12 + 1,) * 2) * np.float32(random.uniform(0, 2))
    lit = record[..., 0] > 30  # the dark surround reflects nothing
    whiteness = np.minimum(core + np.minimum(halo, 0.5), 1) * lit
    record[..., :3] += ((255 - record[..., :3]) * whiteness[..., None]).astype(np.uint8)


def motion_blur(record: np.ndarray, random: Generator) -> None:
    reach = max(1, round(len(record) * random.uniform(0.005, 0.03)))
    angle = random.uniform(0, math.pi)
    x, y = round(reach * math.cos(angle)), round(reach * math.sin(angle))
    streak = np.zeros((2 * reach + 1, 2 * reach + 1), np.float32)
    cv2.line(streak, (reach - x, reach - y), (reach + x, reach + y), (1.0,))
    record[..., :3] = cv2.filter2D(record[..., :3], -1, streak / streak.sum())


def defocus(record: np.ndarray, random: Generator) -> None:
    record[..., :3] = cv2.GaussianBlur(record[..., :3], (0, 0), len(record) * random.uniform(0.002, 0.009))


def colour_fringes(record: np.ndarray, random: Generator) -> None:
    """Some scopes take red, green and blue in turn, so that motion pulls the planes apart."""
    x, y = np.rint(random.uniform(-0.015, 0.015, 2) * len(record)).astype(int)
    record[..., 0] = np.roll(record[..., 0], (y, x), (0, 1))
    record[..., 2] = np.roll(record[..., 2], (-y, -x), (0, 1))


def darkness(record: np.ndarray, random: Generator) -> None:
    """Little light, fading further towards one side, with the sensor noise that shows then."""
    ramp = np.linspace(-0.5, 0.5, len(record), dtype=np.float32)
    across, down = random.uniform(-1, 1, 2).tolist()
    light = random.uniform(0.25, 0.65) * np.exp(across * ramp + down * ramp[:, None])
    noise = random.standard_normal(light.shape, np.float32) * random.uniform(0, 3)
    record[..., :3] = np.clip(record[..., :3] * light[..., None] + noise[..., None], 0, 255)


def guide_box(record: np.ndarray, random: Generator) -> None:
    """The scope guide's green picture in the lower left corner, or the black that some datasets put over it."""
    width, height = (random.uniform(0.15, 0.38, 2) * len(record)).astype(int)
    box = np.zeros((height, width, 4), np.uint8)
    if random.random() < 0.75:
        box[..., :3] = _GUIDE_GREEN + random.integers(-20, 30, 3)
        scope = (random.random((4, 2)) * (width, height)).astype(np.int32)
        cv2.polylines(box, [scope], False, (70, 90, 90, 0), max(1, width // 40), cv2.LINE_AA)
    record[-height:, :width] = box


def compression(record: np.ndarray, random: Generator) -> None:
    bgr = cv2.cvtColor(record, cv2.COLOR_RGBA2BGR)
    _, jpeg = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(20, 80))])
    record[..., :3] = np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR))[..., ::-1]
