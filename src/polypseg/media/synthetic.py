"""Generated, colonoscopy-like frames, for trying the product without any patient's picture."""

from collections.abc import Iterator

import cv2
import numpy as np

from polypseg.media.images import encode_jpeg

# By seed: (x, y, radius) of each frame's polyps, as shares of the height.
# The last frame is clean, with a seed that neither shipped model fires on.
_SCENES: dict[int, list[tuple[float, float, float]]] = {
    0: [(0.78, 0.62, 0.15)],
    1: [(0.36, 0.40, 0.10)],
    2: [(0.76, 0.27, 0.11), (0.95, 0.68, 0.12)],
    4: [],
}


def synthetic_frames() -> list[tuple[np.ndarray, np.ndarray]]:
    """A few (RGB image, boolean mask) pairs."""
    return [synthetic_frame(polyps, seed) for seed, polyps in _SCENES.items()]


def synthetic_files() -> dict[str, bytes]:
    """The same frames as JPEG files, by name."""
    return {f"synthetic-{n}.jpg": encode_jpeg(image, 95) for n, (image, _) in enumerate(synthetic_frames(), 1)}


def synthetic_frame(
    polyps: list[tuple[float, float, float]], seed: int, width: int = 600, height: int = 480
) -> tuple[np.ndarray, np.ndarray]:
    """A folded tube with domes on its wall, lit from the camera and seen through an octagon."""
    random = np.random.default_rng(seed)

    def noise(cells: int) -> np.ndarray:
        return cv2.resize(random.standard_normal((cells, cells)), (width, height), interpolation=cv2.INTER_CUBIC)

    y, x = np.mgrid[:height, :width] / height
    middle = width / height / 2
    # The lumen lies opposite the first polyp.
    lumen = (middle + (middle - polyps[0][0]) * 1.1, 0.5 + (0.5 - polyps[0][1]) * 1.3) if polyps else (middle, 0.45)
    distance = np.hypot(x - lumen[0], y - lumen[1]) * (1 + 0.06 * noise(4))
    # Each fold is a bright crest that hides a darker trough behind it.
    phase = (1.9 * np.log(np.abs(distance) + 0.03) + 0.04 * noise(6)) % 1
    folds = cv2.GaussianBlur((1 - phase) ** 1.5, (0, 0), 2.5) * np.exp(-((distance / 0.5) ** 4))
    relief = 0.01 * folds + 0.004 * noise(7)
    light = (0.06 + 0.84 * np.tanh(np.abs(distance) / 0.4) ** 1.5) * (0.85 + 0.3 * folds)
    vessels = np.exp(-((noise(11) / 0.035) ** 2)) + 0.6 * np.exp(-((noise(24) / 0.06) ** 2))
    colour = np.array([0.93, 0.58, 0.43]) - (vessels * noise(6).clip(0, 1))[..., None] * np.array([0.04, 0.1, 0.08])

    mask = np.zeros((height, width), bool)
    for centre_x, centre_y, radius in polyps:
        wobble = 1 + 0.04 * noise(8)
        reach = np.hypot((x - centre_x) / 1.1, y - centre_y) / radius * wobble
        inside = np.clip((1 - reach) * 25, 0, 1)
        dome = np.sqrt(np.clip(1 - reach**2, 0, 1))
        relief += inside * (0.7 * radius * dome + 0.0005 * noise(70) + 0.002 * noise(22))
        shadow = np.hypot((x - centre_x - 0.12 * radius) / 1.1, y - centre_y - 0.14 * radius) / radius * wobble
        light += inside * (0.9 - light)
        light *= 1 - 0.55 * np.exp(-np.clip(shadow - 0.95, 0, None) * 9) * (1 - inside) + 0.08 * dome
        surface = np.array([0.95, 0.5, 0.39]) + noise(110)[..., None] * np.array([0.01, 0.028, 0.025])
        colour += inside[..., None] * (surface - colour)
        mask |= reach < 1

    slope_y, slope_x = np.gradient(cv2.GaussianBlur(relief * height, (0, 0), 1.2))
    facing = (1 + 0.25 * slope_x + 0.3 * slope_y) / np.sqrt(1.15 * (1 + slope_x**2 + slope_y**2))
    wet = np.clip((facing + 0.003 * noise(90) - 0.998) * 400, 0, 1)
    image = colour * (light * (0.5 + 0.55 * facing.clip(0, 1)))[..., None] + (wet * light)[..., None]
    across, down = np.abs(x - middle) / middle, np.abs(y - 0.5) * 2
    view = (across < 0.97) & (down < 0.98) & (across + down < 1.65)
    image = cv2.GaussianBlur(image + random.normal(0, 0.012, image.shape), (0, 0), 0.8) * view[..., None]
    return (image.clip(0, 1) * 255).astype(np.uint8), mask & view


def synthetic_clip(count: int = 50) -> Iterator[np.ndarray]:
    """RGB frames in which the camera drifts past one polyp."""
    scene, _ = synthetic_frame(_SCENES[0], seed=0, width=900, height=720)
    for step in range(count):
        x, y = 150 + round(40 * np.sin(step / 8)), 140 + round(30 * np.cos(step / 11))
        yield np.ascontiguousarray(scene[y : y + 480, x : x + 600])
