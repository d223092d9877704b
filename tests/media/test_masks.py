import numpy as np
import pytest
import tifffile
from builders import blob, dice, save
from PIL import Image

from polypseg.errors import PolypsegError
from polypseg.media.masks import read_mask

MASK = blob(0)[1]
ONES = MASK.astype(np.uint8)
LEFT = np.indices(MASK.shape)[1] < np.nonzero(MASK)[1].mean()
RED_AND_GREEN = np.dstack([MASK & LEFT, MASK & ~LEFT, 0 * ONES]).astype(np.uint8) * 255


def palette(path, colours):
    image = Image.fromarray(ONES)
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


def test_a_photograph_is_not_taken_for_a_mask(tmp_path):
    with pytest.raises(PolypsegError, match="not a mask"):
        read_mask(save(tmp_path / "a.png", blob(1)[0]))
