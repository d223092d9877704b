"""Outlines as a DICOM Segmentation object, which refers to its source and so carries the patient's tags."""

import copy
import warnings
from collections.abc import Iterable
from pathlib import Path

import cv2
import highdicom
import numpy as np
import pydicom
from pydicom.pixels.utils import pack_bits
from pydicom.sr.codedict import codes
from pydicom.tag import Tag

from polypseg import __version__
from polypseg.errors import PolypsegError
from polypseg.files import replacing
from polypseg.inference.polyp import mask_of
from polypseg.media.dicom import frame_count, read_header
from polypseg.results.rows import Row, regions_of

# A gigabyte, at one bit each. The whole object is held in memory.
_MOST_PIXELS = 8 * 10**9
# A source must have these, though they may be empty. Some leave them out.
_MAY_BE_EMPTY = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex"),
    *("AccessionNumber", "StudyID", "StudyDate", "StudyTime"),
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
    outlined = outlined or [{"polyps": [], "width": 1, "height": 1, "frame": 0}]
    try:
        segmentation = _still_segmentation(header, _mask(outlined[0], header), model)
        if frame_count(header) > 1:
            _extend_to_clip(segmentation, header, outlined)
    except (ValueError, TypeError, AttributeError, KeyError):  # the messages may quote tags
        raise PolypsegError(f"The tags of {source} do not allow a DICOM segmentation that refers to it.") from None
    with replacing(path) as partial:
        segmentation.save_as(partial)


def _mask(row: Row, header: pydicom.Dataset) -> np.ndarray:
    """On the source's own grid, whose pixels need not be square as the shown ones are."""
    shown = mask_of(regions_of({"polyps": row["polyps"]}), row["height"], row["width"]).view(np.uint8)
    return cv2.resize(shown, (header.Columns, header.Rows), interpolation=cv2.INTER_NEAREST_EXACT)


def _still_segmentation(source: pydicom.Dataset, mask: np.ndarray, model: str) -> pydicom.Dataset:
    header = copy.deepcopy(source)
    for name in _MAY_BE_EMPTY:
        header.setdefault(name, None)
    # highdicom refuses a source of several frames that have no place in space, so it is shown a still.
    header.SOPClassUID = pydicom.uid.VLEndoscopicImageStorage
    header.pop("NumberOfFrames", None)
    algorithm = highdicom.AlgorithmIdentificationSequence(
        "polypseg", codes.cid7162.ArtificialIntelligence, __version__, parameters={"model": Path(model).name}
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
        pixel_array=mask,
        segmentation_type=highdicom.seg.SegmentationTypeValues.BINARY,
        segment_descriptions=[polyp],
        series_instance_uid=highdicom.UID(),
        series_number=1000,
        sop_instance_uid=highdicom.UID(),
        instance_number=1,
        manufacturer="polypseg",
        manufacturer_model_name="polypseg",
        software_versions=__version__,
        device_serial_number="0",
        series_description="polypseg outlines, for research only",
        content_label="POLYPS",
        omit_empty_frames=False,
    )
    segmentation.setdefault("PatientOrientation", source.get("PatientOrientation"))
    for element in segmentation.iterall():
        if element.keyword == "ReferencedSOPClassUID":
            element.value = source.SOPClassUID
    return segmentation


def _extend_to_clip(segmentation: pydicom.Dataset, header: pydicom.Dataset, rows: list[Row]) -> None:
    """Give a still's segmentation one frame per row, each referring to its frame of the source."""
    time = copy.deepcopy(segmentation.DimensionIndexSequence[0])
    time.DimensionIndexPointer, time.FunctionalGroupPointer = Tag("TemporalPositionIndex"), Tag("FrameContentSequence")
    time.DimensionDescriptionLabel = "Temporal Position Index"
    segmentation.DimensionIndexSequence.append(time)
    first = segmentation.PerFrameFunctionalGroupsSequence.pop()
    for place, row in enumerate(rows, 1):
        groups = copy.deepcopy(first)
        groups.DerivationImageSequence[0].SourceImageSequence[0].ReferencedFrameNumber = row["frame"] + 1
        groups.FrameContentSequence[0].TemporalPositionIndex = place
        groups.FrameContentSequence[0].DimensionIndexValues = [1, place]
        segmentation.PerFrameFunctionalGroupsSequence.append(groups)
    segmentation.NumberOfFrames = len(rows)
    # Frames follow each other without padding, and eight of them always fill whole bytes.
    eights = (np.stack([_mask(row, header) for row in rows[start : start + 8]]) for start in range(0, len(rows), 8))
    segmentation.PixelData = b"".join(pack_bits(masks, pad=False) for masks in eights)
