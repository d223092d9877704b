"""Outlines as a DICOM Segmentation object, which refers to its source and so carries the patient's tags."""

import warnings
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

import cv2
import highdicom
import numpy as np
import pydicom
from pydicom.sr.codedict import codes

from polypseg.errors import PolypsegError
from polypseg.files import replacing
from polypseg.inference.polyp import mask_of
from polypseg.media.dicom import frame_count, read_header
from polypseg.results.rows import Row, regions_of

# highdicom holds every outlined frame in memory, a byte per pixel.
_MOST_PIXELS = 4 * 10**9
# A source must have these, though they may be empty. Some leave them out.
_MAY_BE_EMPTY = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex"),
    *("AccessionNumber", "StudyID", "StudyDate", "StudyTime", "Modality"),
)
_UIDS = ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID", "SOPClassUID")

# Its warnings quote the patient's name.
warnings.filterwarnings("ignore", module="highdicom")


def write_segmentation(path: Path, source: Path, rows: Iterable[Row], model: str) -> None:
    """`rows` are the results of the DICOM file `source`. Only the frames with a polyp are stored."""
    path.unlink(missing_ok=True)
    header = read_header(source)
    if missing := [name for name in _UIDS if not header.get(name)]:
        raise PolypsegError(f"{source} has no {missing[0]}, so no DICOM segmentation can refer to it.")
    outlined = [row for row in rows if row["polyps"]]
    if len(outlined) * header.Rows * header.Columns > _MOST_PIXELS:
        raise PolypsegError(f"{source} has too many frames with an outline for one DICOM segmentation.")
    # An object needs one frame, even if it is empty.
    masks = np.zeros((max(1, len(outlined)), header.Rows, header.Columns), np.uint8)
    for mask, row in zip(masks, outlined, strict=False):
        shown = mask_of(regions_of({"polyps": row["polyps"]}), row["height"], row["width"]).view(np.uint8)
        mask[:] = cv2.resize(shown, mask.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)  # for non-square pixels
    try:
        segmentation = _segmentation(header, masks, [row.get("frame", 0) for row in outlined] or [0], model)
    except (ValueError, TypeError, AttributeError, KeyError):  # the messages may quote tags
        raise PolypsegError(f"The tags of {source} do not allow a DICOM segmentation that refers to it.") from None
    with replacing(path) as partial:
        segmentation.save_as(partial)


def _segmentation(header: pydicom.Dataset, masks: np.ndarray, frames: list[int], model: str) -> pydicom.Dataset:
    """`frames` are the places in the source, from 0, of the `masks`."""
    for name in _MAY_BE_EMPTY:
        header.setdefault(name, None)
    # highdicom wants a mask for every frame of the source, so it is shown one that has only these.
    moving = frame_count(header) > 1
    header.NumberOfFrames = len(masks)
    if not moving:
        del header.NumberOfFrames
    algorithm = highdicom.AlgorithmIdentificationSequence(
        "polypseg", codes.cid7162.ArtificialIntelligence, version("polypseg"), parameters={"model": Path(model).name}
    )
    polyp = highdicom.seg.SegmentDescription(
        segment_number=1,
        segment_label="Polyp, model-labelled",
        segmented_property_category=codes.SCT.MorphologicallyAbnormalStructure,
        segmented_property_type=highdicom.sr.CodedConcept("41329004", "SCT", "Polyp"),
        algorithm_type=highdicom.seg.SegmentAlgorithmTypeValues.AUTOMATIC,
        algorithm_identification=algorithm,
    )
    segmentation = highdicom.seg.Segmentation(
        source_images=[header],
        pixel_array=masks,
        segmentation_type=highdicom.seg.SegmentationTypeValues.BINARY,
        segment_descriptions=[polyp],
        series_instance_uid=highdicom.UID(),
        series_number=1000,
        sop_instance_uid=highdicom.UID(),
        instance_number=1,
        manufacturer="polypseg",
        manufacturer_model_name="polypseg",
        software_versions=version("polypseg"),
        device_serial_number="0",
        series_description="polypseg outlines, for research only",
        omit_empty_frames=False,
    )
    if moving:
        for groups, frame in zip(segmentation.PerFrameFunctionalGroupsSequence, frames, strict=True):
            groups.DerivationImageSequence[0].SourceImageSequence[0].ReferencedFrameNumber = frame + 1
    return segmentation
