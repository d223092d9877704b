"""The files of a training run, and the record of how it was started."""

import json
from dataclasses import dataclass, field, fields, replace
from pathlib import Path

from polypseg.errors import UsageError
from polypseg.files import visible_entries, write_whole
from polypseg.training.recipe import Recipe, validated

RUN_VERSION = 3
# Format 1 knew a shipped starting model by its weights, which a later release replaces.
_FORMAT_1_STARTS = {
    "8fdb5157be7946819ef6a31dc60fd8760a82aa8b6a8c0bc6364e9a9084a4332d": "accurate",
    "936fbbd1a92801d5aa200dc8e8723b8b99ff47e1ba5c995e0367a3d0666bf5b8": "fast",
}
# More time is a common reason to resume.
_MAY_CHANGE = {"minutes", "epochs"}


@dataclass(frozen=True)
class RunRecord:
    """What run.json holds. `built_in` names the recipe if it came with polypseg, and is None in formats 1 and 2.

    `labels` is a digest of the masks. `clock_alone` marks a finished run that was given more minutes.
    """

    recipe: Recipe
    frames: list[str]
    starting_model: str | None
    teacher_model: str | None = None
    built_in: str | None = None
    validation: list[str] = field(default_factory=list)
    labels: str | None = None
    clock_alone: bool = False


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def record(self) -> Path:
        return self.path / "run.json"

    @property
    def checkpoint(self) -> Path:
        return self.path / "checkpoint.safetensors"

    @property
    def weights(self) -> Path:
        return self.path / "model.safetensors"

    @property
    def onnx(self) -> Path:
        return self.path / "model.onnx"

    @property
    def history(self) -> Path:
        return self.path / "history.json"

    def require_usable(self, resume: bool) -> None:
        """Refuse a folder whose contents a new run would overwrite."""
        if self.record.exists():
            if not resume:
                raise UsageError(f"{self.path} already holds a run. Pass --resume, or choose another --out.")
        elif self.path.exists() and (not self.path.is_dir() or visible_entries(self.path)):
            raise UsageError(f"{self.path} is not an empty folder. Choose another --out.")

    def read_record(self) -> RunRecord | None:
        if not self.record.exists():
            return None
        try:
            stored = json.loads(self.record.read_bytes())
            if stored.pop("format") > RUN_VERSION:
                raise UsageError(f"{self.path} was made by a newer polypseg. Upgrade to resume it.")
            stored["starting_model"] = _FORMAT_1_STARTS.get(stored["starting_model"], stored["starting_model"])
            # Parsing gives the keys that an earlier release lacked their defaults.
            return RunRecord(**stored | {"recipe": validated(Recipe, stored["recipe"], self.record)})
        except (ValueError, KeyError, TypeError, AttributeError):
            raise UsageError(f"{self.record} is damaged, or not polypseg's.") from None

    def write_record(self, record: RunRecord) -> None:
        stored = {each.name: getattr(record, each.name) for each in fields(record)}
        stored["recipe"] = record.recipe.model_dump(mode="json")
        write_whole(self.record, json.dumps({"format": RUN_VERSION, **stored}, indent=1), durable=True)

    def continued(self, wanted: RunRecord) -> RunRecord:
        """`wanted`, with what the run in this folder has already settled. Refuses other settings or data."""
        stored = self.read_record()
        if not stored:
            return wanted
        names = ["starting_model", "teacher_model", "frames", *(["labels"] if wanted.labels else [])]
        changed = [name for name in names if getattr(wanted, name) != getattr(stored, name)]
        changed += [
            key for key, value in wanted.recipe if key not in _MAY_CHANGE and value != getattr(stored.recipe, key)
        ]
        if changed:
            raise UsageError(
                f"{self.path} was started with different {', '.join(changed).replace('_', ' ')}. "
                "Resume with the same recipe and data, or choose another --out."
            )
        extended = self.onnx.exists() and (wanted.recipe.minutes or 0) > (stored.recipe.minutes or 0)
        same_epochs = wanted.recipe.epochs == stored.recipe.epochs
        clock_alone = (extended or stored.clock_alone) and same_epochs and wanted.recipe.minutes is not None
        return replace(wanted, validation=stored.validation, clock_alone=clock_alone)
