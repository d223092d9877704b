import struct
import zlib

import cv2
import numpy as np
import pytest
import tifffile
from builders import blob, save, write_dicom
from PIL import Image, ImageOps

from polypseg.errors import PolypsegError
from polypseg.media.images import read_image

IMAGE = blob(0)[0]
DEEP = IMAGE.astype(np.uint16) * 257

WRITERS = {
    "plain.png": lambda path: save(path, IMAGE),
    "naïve name.BMP": lambda path: save(path, IMAGE),
    "alpha.png": lambda path: save(path, np.dstack([IMAGE, np.full(IMAGE.shape[:2], 255, np.uint8)])),
    "sixteen.png": lambda path: cv2.imwrite(str(path), DEEP[..., ::-1]),
    "twelve.png": lambda path: cv2.imwrite(str(path), np.rint(IMAGE[..., ::-1] / 255 * 4095).astype(np.uint16)),
    "sixteen.tiff": lambda path: tifffile.imwrite(path, DEEP),
    "float.tif": lambda path: tifffile.imwrite(path, IMAGE / np.float32(255), photometric="rgb"),
    "lzw.tif": lambda path: save(path, IMAGE, compression="tiff_lzw"),
    "planar.tif": lambda path: tifffile.imwrite(
        path, IMAGE.transpose(2, 0, 1), photometric="rgb", planarconfig="separate"
    ),
    "clinicdb.tif": lambda path: tifffile.imwrite(path, IMAGE, photometric="minisblack", planarconfig="contig"),
    "cmyk.tif": lambda path: Image.fromarray(IMAGE).convert("CMYK").save(path),
    "lossless.webp": lambda path: save(path, IMAGE, lossless=True),
    "wrong-extension.jpg": lambda path: save(path, IMAGE, format="PNG"),
    "still.dcm": lambda path: write_dicom(path, [IMAGE]),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_lossless_form_gives_the_same_pixels(tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert np.array_equal(read_image(tmp_path / name), IMAGE)
    assert np.array_equal(read_image((tmp_path / name).read_bytes()), IMAGE)


def test_cmyk_jpeg_keeps_its_colours(tmp_path):
    Image.fromarray(IMAGE).convert("CMYK").save(tmp_path / "a.JPG", quality=98)
    assert np.abs(read_image(tmp_path / "a.JPG").astype(int) - IMAGE).mean() < 3


def test_grey_of_any_depth_becomes_three_equal_channels(tmp_path):
    grey = IMAGE[..., 0]
    inverted = np.rint((255 - grey) / 255 * 4095).astype(np.uint16)
    dicom = write_dicom(tmp_path / "c.dcm", [inverted], photometric="MONOCHROME1", bits=12)
    for source in (grey, save(tmp_path / "a.png", grey), save(tmp_path / "b.png", DEEP[..., 0]), dicom):
        assert np.array_equal(read_image(source), np.dstack([grey] * 3))


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", ["png", "tif", "jpg"])
def test_exif_rotation_is_shown_as_a_viewer_does(tmp_path, orientation, suffix):
    exif = Image.Exif()
    exif[274] = orientation
    path = save(tmp_path / f"a.{suffix}", IMAGE, exif=exif)
    with path.open("rb") as first, path.open("rb") as second:
        expected = np.asarray(ImageOps.exif_transpose(Image.open(first)))
        assert np.array_equal(read_image(path), expected)
        assert np.array_equal(read_image(Image.open(second)), expected)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "bmp"])
@pytest.mark.parametrize("kept", [0, 0.02, 0.6])
def test_a_truncated_file_is_named(tmp_path, suffix, kept):
    path = save(tmp_path / f"cut.{suffix}", IMAGE)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    with pytest.raises(PolypsegError, match=f"cut.{suffix}"):
        read_image(path)


@pytest.mark.parametrize("side", [10_001, 60_000])
def test_a_huge_header_is_refused_without_decoding(tmp_path, side):
    data = bytearray(save(tmp_path / "a.png", IMAGE).read_bytes())
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    with pytest.raises(PolypsegError, match="100 megapixels"):
        read_image(bytes(data))


def test_a_stack_of_pages_is_not_cut_to_its_first(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.stack([IMAGE] * 2))
    with pytest.raises(PolypsegError, match="several pages"):
        read_image(tmp_path / "a.tif")


@pytest.mark.parametrize("array", [IMAGE / 255, IMAGE.transpose(2, 0, 1), IMAGE[:0], IMAGE[None]])
def test_a_wrong_array_is_explained(array):
    with pytest.raises(PolypsegError, match=r"uint8|no pixels"):
        read_image(array)


def test_real_clinicdb_tiff_is_in_colour(real_data):
    image = read_image(real_data / "as-distributed/CVC-ClinicDB/Original/14.tif")
    assert image[..., 0].mean() > image[..., 2].mean() + 20
