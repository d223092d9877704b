"""Turning one image into its outputs."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from polypseg.errors import PolypsegError
from polypseg.files import write_whole
from polypseg.inference.result import Result
from polypseg.inference.segmenter import Segmenter
from polypseg.media.images import encode_jpeg, encode_png, read_image
from polypseg.media.kinds import is_dicom
from polypseg.media.masks import read_mask
from polypseg.media.view import whole
from polypseg.results.image_log import ImageFiles, ImageJob
from polypseg.results.inputs import stamp_of
from polypseg.results.outcome import Options, Outcome
from polypseg.results.rows import Row, regions_of, to_row


@dataclass(frozen=True)
class ImageRun:
    segmenter: Segmenter
    out: Path
    options: Options

    def process(self, job: ImageJob) -> tuple[Outcome, Row]:
        """Writes the image's files, and gives the row for the log. Threads may share this."""
        files = ImageFiles.of(self.out, job.name)
        row: Row = {"source": str(job.path), "name": job.name}
        try:
            stamp, content = stamp_of(job.path), job.path.read_bytes()
            result = self._result(job, content, files)
        except (OSError, PolypsegError) as error:
            problem = f"Cannot read {job.path}: {error.strerror}." if isinstance(error, OSError) else str(error)
            for path in (files.mask, files.overlay, files.dicom):  # no output outlives its input
                path.unlink(missing_ok=True)
            return Outcome(str(job.path), "failed", problem=problem), row | {"withdrawn": True}

        row |= {"sha256": hashlib.sha256(content).hexdigest(), "stamp": stamp, "min_score": result.min_score}
        row |= {"lowest_score": job.earlier["lowest_score"] if job.earlier else 0.0, **to_row(result)}
        write_whole(files.mask, encode_png(result.mask))
        # What an earlier run wrote is kept in step, whatever this one asks for.
        if self.options.overlay or files.overlay.exists():
            write_whole(files.overlay, encode_jpeg(result.overlay()))
        if is_dicom(content) and (self.options.dicom or files.dicom.exists()):
            from polypseg.results.dicom_export import write_segmentation

            try:
                write_segmentation(files.dicom, job.path, [row], self.segmenter.name)
            except PolypsegError as error:
                return Outcome(str(job.path), "incomplete", len(result.polyps), str(error)), row
        return Outcome(str(job.path), "done", len(result.polyps)), row

    def _result(self, job: ImageJob, content: bytes, files: ImageFiles) -> Result:
        image = read_image(content, str(job.path))
        if job.earlier:
            mask = read_mask(files.mask) if "weak" not in job.earlier and files.mask.exists() else None
            return Result(image, whole(image), regions_of(job.earlier, mask), self.segmenter.rule.min_score)
        try:
            return self.segmenter(image)
        except PolypsegError as error:
            raise PolypsegError(f"{job.path}: {error}") from None
