import cv2
import numpy as np
import pytest
import tifffile
from builders import blob, dice, save
from PIL import Image

from polypseg.errors import PolypsegError
from polypseg.media.masks import read_mask, read_mask_and_encoding

MASK = blob(0)[1]
ONES = MASK.astype(np.uint8)
LEFT = np.indices(MASK.shape)[1] < np.nonzero(MASK)[1].mean()
RED_AND_GREEN = np.dstack([MASK & LEFT, MASK & ~LEFT, 0 * ONES]).astype(np.uint8) * 255


RIM = cv2.dilate(ONES, np.ones((5, 5))) - ONES
OPAQUE_BUT_ONE_ROW = np.pad(np.full_like(ONES, 255)[1:], ((1, 0), (0, 0)))


def palette(path, colours, indices=ONES):
    image = Image.fromarray(indices)
    image.putpalette(colours)
    image.save(path)


WRITERS = {
    "255.png": lambda path: save(path, MASK),
    "ones.png": lambda path: save(path, ONES),
    "instances.png": lambda path: save(path, ONES + (MASK & LEFT) * np.uint8(4)),
    "bit.png": lambda path: Image.fromarray(MASK).save(path),
    "bit.tif": lambda path: Image.fromarray(MASK).save(path, compression="group4"),
    "white-is-zero.tif": lambda path: tifffile.imwrite(path, ~MASK, photometric="miniswhite"),
    "sixteen.png": lambda path: save(path, ONES * np.uint16(65535)),
    "sixteen-ones.png": lambda path: save(path, ONES.astype(np.uint16)),
    "float.tif": lambda path: tifffile.imwrite(path, MASK.astype(np.float32)),
    "voc.png": lambda path: palette(path, [0, 0, 0, 128, 0, 0]),
    "viridis.png": lambda path: palette(path, [68, 1, 84, 253, 231, 37]),
    "brown-background.png": lambda path: palette(path, [150, 90, 40, 0, 0, 128]),
    "white-background.png": lambda path: palette(path, [255, 255, 255, 200, 0, 0]),
    "reordered-palette.png": lambda path: palette(path, [255, 255, 255, 0, 0, 0], 1 - ONES),
    "ignored-rim.png": lambda path: save(path, ONES + 255 * RIM),
    "voc-rim.png": lambda path: palette(path, [0, 0, 0, 128, 0, 0] + [224, 224, 192] * 254, ONES + 255 * RIM),
    "speckled.png": lambda path: save(path, np.maximum(255 * ONES, np.eye(*ONES.shape, dtype=np.uint8))),
    "stray-alpha.png": lambda path: save(path, np.dstack([255 * ONES] * 3 + [OPAQUE_BUT_ONE_ROW])),
    "cut-out.png": lambda path: save(path, np.dstack([blob(0)[0], 255 * ONES])),
    "black-alpha.png": lambda path: save(path, np.dstack([0 * ONES] * 3 + [255 * ONES])),
    "white-alpha.png": lambda path: save(path, np.dstack([0 * ONES + 255, 255 * ONES])),
    "opaque.png": lambda path: save(path, np.dstack([255 * ONES] * 3 + [0 * ONES + 255])),
    "red-green.png": lambda path: save(path, RED_AND_GREEN),
    "two-colours.png": lambda path: save(
        path, np.where(LEFT, 250, 100).astype(np.uint8)[..., None] * (RED_AND_GREEN > 0)
    ),
    "kvasir.jpg": lambda path: save(path, MASK, quality=75),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_encoding_gives_the_same_foreground(tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert np.array_equal(read_mask(tmp_path / name), MASK)


def test_a_coloured_jpeg_mask_is_close(tmp_path):
    assert dice(read_mask(save(tmp_path / "a.jpg", RED_AND_GREEN, quality=95)), MASK) > 0.96


def test_background_alone_stays_empty(tmp_path):
    noise = np.random.default_rng(0).integers(0, 8, MASK.shape, np.uint8)
    clear = np.dstack([0 * ONES + 255] * 3 + [0 * ONES])
    assert not read_mask(save(tmp_path / "a.jpg", noise, quality=100)).any()
    assert not read_mask(save(tmp_path / "a.png", clear)).any()
    assert not read_mask(save(tmp_path / "b.png", np.dstack([0 * ONES] * 3 + [OPAQUE_BUT_ONE_ROW]))).any()


def test_two_solid_areas_of_1_and_255_are_not_guessed_at(tmp_path):
    path = save(tmp_path / "a.png", ONES + np.uint8(254) * (MASK & LEFT))
    with pytest.raises(PolypsegError, match="values 0, 1, 255"):
        read_mask(path)
    assert np.array_equal(read_mask_and_encoding(path, [255])[0], MASK & LEFT)


def test_a_photograph_is_not_taken_for_a_mask(tmp_path):
    with pytest.raises(PolypsegError, match="not a mask"):
        read_mask(save(tmp_path / "a.png", blob(1)[0]))
