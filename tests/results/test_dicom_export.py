import shutil
import subprocess

import highdicom
import numpy as np
import pydicom
import pytest
from builders import drifting, write_dicom, write_video
from PIL import Image

PREDICT = ("predict", "in", "--model", "fast", "--out", "out")


@pytest.fixture
def objects(cli, tmp_path, polyp, clean):
    """Each source's segmentation. The second run adds them to results that exist."""
    (tmp_path / "in").mkdir()
    frames = drifting(clean, 3) + drifting(polyp, 12)
    write_dicom(tmp_path / "in/still.dcm", [polyp])
    write_dicom(tmp_path / "in/clean.dcm", [clean])
    write_dicom(tmp_path / "in/clip.dcm", [frame[1:, 1:] for frame in frames])  # a frame ends in mid-byte
    write_dicom(tmp_path / "in/h264.dcm", frames, write_video(tmp_path / "inner.mp4", frames).read_bytes())
    cli(*PREDICT, "--frame-masks")
    cli(*PREDICT, "--dicom")
    stills = {name: tmp_path / f"out/dicom-seg/{name}.dcm" for name in ("still", "clean")}
    return stills | {name: tmp_path / f"out/{name}/segmentation.dcm" for name in ("clip", "h264")}


def test_highdicom_reads_back_the_masks_by_their_sources(tmp_path, objects):
    for name, path in objects.items():
        source, stored = pydicom.dcmread(tmp_path / f"in/{name}.dcm"), highdicom.seg.segread(path)
        assert (stored.PatientID, stored.StudyInstanceUID) == (source.PatientID, source.StudyInstanceUID)
        if path.parent.name == "dicom-seg":
            found = stored.get_pixels_by_source_instance([source.SOPInstanceUID])
            files = [tmp_path / f"out/masks/{name}.png"]
        else:
            found = stored.get_pixels_by_source_frame(
                source.SOPInstanceUID, list(range(1, 16)), assert_missing_frames_are_empty=True
            )
            files = sorted((path.parent / "masks").iterdir())
        masks = np.stack([Image.open(file) for file in files]) > 0
        assert masks.any() == (name != "clean") and np.array_equal(found[..., 0], masks)


@pytest.mark.skipif(not shutil.which("dciodvfy"), reason="needs dciodvfy, from dicom3tools")
def test_the_validator_finds_no_error(objects):
    for path in objects.values():
        report = subprocess.run(["dciodvfy", path], capture_output=True, text=True).stderr
        assert "Segmentation" in report and not [line for line in report.splitlines() if "Error" in line]


def test_a_source_without_identifiers_is_named_and_keeps_its_other_results(cli, tmp_path, polyp):
    (tmp_path / "in").mkdir()
    write_dicom(tmp_path / "in/a.dcm", [polyp], StudyInstanceUID="")
    assert "has no StudyInstanceUID" in cli(*PREDICT, "--dicom", status=1).err
    assert (tmp_path / "out/masks/a.png").exists()
