"""The files of a training run."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from polypseg.errors import UsageError
from polypseg.files import visible_entries, write_whole
from polypseg.training.recipe import Recipe, validated

RUN_VERSION = 2
# Format 1 knew a shipped starting model by its weights, which a later release replaces.
_FORMAT_1_STARTS = {
    "8fdb5157be7946819ef6a31dc60fd8760a82aa8b6a8c0bc6364e9a9084a4332d": "accurate",
    "936fbbd1a92801d5aa200dc8e8723b8b99ff47e1ba5c995e0367a3d0666bf5b8": "fast",
}


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def settings(self) -> Path:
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
        if self.settings.exists():
            if not resume:
                raise UsageError(f"{self.path} already holds a run. Pass --resume, or choose another --out.")
        elif self.path.exists() and (not self.path.is_dir() or visible_entries(self.path)):
            raise UsageError(f"{self.path} is not an empty folder. Choose another --out.")

    def require_same(self, settings: dict[str, Any]) -> None:
        """Refuse to go on with a run that was started with other settings or data."""
        if not self.settings.exists():
            return
        stored = json.loads(self.settings.read_bytes())
        if stored["format"] > RUN_VERSION:
            raise UsageError(f"{self.path} was made by a newer polypseg. Upgrade to resume it.")
        stored["starting_model"] = _FORMAT_1_STARTS.get(stored["starting_model"], stored["starting_model"])
        # Parsing gives the keys that an earlier release lacked their defaults.
        recipe = validated(Recipe, stored["recipe"], self.settings).model_dump(mode="json")
        changed = [key for key, value in settings.items() if key != "recipe" and stored.get(key) != value]
        # The time budget may change: more time is a common reason to resume.
        changed += [key for key, value in settings["recipe"].items() if key != "minutes" and recipe[key] != value]
        if changed:
            raise UsageError(
                f"{self.path} was started with different {', '.join(changed).replace('_', ' ')}. "
                "Resume with the same recipe and data, or choose another --out."
            )

    def record(self, settings: dict[str, Any]) -> None:
        write_whole(self.settings, json.dumps({"format": RUN_VERSION, **settings}, indent=1), durable=True)
