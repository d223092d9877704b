"""The models that a server offers, by name. A client can never name a path."""

from dataclasses import asdict
from pathlib import Path

from polypseg.errors import UsageError
from polypseg.inference.segmenter import Segmenter
from polypseg.model_info import DEFAULT_MODEL, SHIPPED
from polypseg.parallel import worker_count
from polypseg.web.settings import Settings


class Models:
    """The first is the default."""

    def __init__(self, settings: Settings) -> None:
        self._segmenters: dict[str, Segmenter] = {}
        for source in dict.fromkeys([*settings.models, *SHIPPED]):
            form = {} if source in SHIPPED else asdict(settings.form)
            segmenter = Segmenter(
                None if source == DEFAULT_MODEL else source, device=settings.device, workers=worker_count(), **form
            )
            name = Path(source).absolute().name.removesuffix(".onnx")
            while name in self._segmenters or (name in SHIPPED and source != name):
                name += "-custom"
            segmenter.name = name
            self._segmenters[name] = segmenter

    @property
    def names(self) -> list[str]:
        return list(self._segmenters)

    def get(self, name: str | None, threshold: float | None, min_score: float | None) -> Segmenter:
        segmenter = self._segmenters.get(name or self.names[0])
        if segmenter is None:
            raise UsageError(f"This server's models are {', '.join(self.names)}.")
        # A video that names no model goes to both shipped ones.
        return (segmenter.alone() if name else segmenter).with_settings(threshold=threshold, min_score=min_score)
