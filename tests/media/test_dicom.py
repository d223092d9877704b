import io
from contextlib import closing
from pathlib import Path

import imagecodecs
import numpy as np
import pydicom
import pytest
from builders import write_dicom
from pydicom import encaps, pixels, uid

from polypseg.errors import PolypsegError
from polypseg.media.images import encode_jpeg, read_image
from polypseg.media.video import Video
from polypseg.results.inputs import is_recording

COLOUR = (200, 80, 60)
IMAGE = np.full((32, 48, 3), COLOUR, np.uint8)
SAMPLES = Path(pydicom.__file__).parent / "data/test_files"


def with_adobe_marker(jpeg):
    return jpeg[:2] + b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00\x01" + jpeg[20:]  # in place of JFIF's


def rewritten(path, frames, syntax, photometric, data, count):
    dataset = pydicom.dcmread(write_dicom(path, [IMAGE]))
    dataset.file_meta.TransferSyntaxUID, dataset.PhotometricInterpretation = syntax, photometric
    dataset.PixelData = encaps.encapsulate([data] * frames, 2, has_bot=False) if syntax.is_compressed else data * frames
    dataset["PixelData"].is_undefined_length = syntax.is_compressed
    if count:
        dataset.NumberOfFrames = count
    dataset.save_as(path)
    return path


def frames_of(path):
    if not is_recording(path):
        return [read_image(path)]
    with closing(Video(path)) as video:
        return [frame.image() for frame in video]


FORMS = {
    "baseline": (uid.JPEGBaseline8Bit, "YBR_FULL_422", encode_jpeg(IMAGE)),
    "adobe": (uid.JPEGBaseline8Bit, "YBR_FULL_422", with_adobe_marker(encode_jpeg(IMAGE))),
    "adobe tagged RGB": (uid.JPEGBaseline8Bit, "RGB", with_adobe_marker(encode_jpeg(IMAGE))),
    "lossless": (uid.JPEGLosslessSV1, "RGB", imagecodecs.jpeg8_encode(IMAGE, lossless=True)),
    "jpeg-ls": (uid.JPEGLSLossless, "RGB", imagecodecs.jpegls_encode(IMAGE)),
    "jpeg 2000": (uid.JPEG2000Lossless, "YBR_RCT", imagecodecs.jpeg2k_encode(IMAGE, codecformat="J2K")),
    "deflated": (uid.DeflatedExplicitVRLittleEndian, "RGB", IMAGE.tobytes()),
    "4:2:2": (uid.ExplicitVRLittleEndian, "YBR_FULL_422", bytes([114, 114, 98, 190]) * (32 * 24)),
}


@pytest.mark.parametrize(("frames", "count"), [(1, None), (3, 3), (3, None), (3, 2)])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_every_frame_in_its_colour_whatever_the_count_says(tmp_path, form, frames, count):
    found = frames_of(rewritten(tmp_path / "a.dcm", frames, *FORMS[form], count))
    assert len(found) == frames and np.abs(np.array(found, int) - COLOUR).max() <= 3


@pytest.mark.parametrize("form", FORMS)
def test_fewer_frames_than_stated_are_an_error(tmp_path, form):
    with pytest.raises(PolypsegError, match=r"Cannot read .*a\.dcm"):
        frames_of(rewritten(tmp_path / "a.dcm", 2, *FORMS[form], 9))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "path",
    sorted([*SAMPLES.glob("SC_*rgb*.dcm"), *SAMPLES.glob("SC_ybr*"), *SAMPLES.glob("SC_jpeg*")]),
    ids=lambda path: path.name,
)
def test_pydicoms_colour_samples_get_pydicoms_colours(path):
    dataset = pydicom.dcmread(io.BytesIO(path.read_bytes()))
    expected = pixels.pixel_array(dataset) * (255 / (2**dataset.BitsStored - 1))
    assert np.abs(np.array(frames_of(path)) - expected).mean() < 1
