"""Models from elsewhere: a function, a PyTorch module or an ONNX file. Their maps are checked, and never tidied."""

import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from polypseg.errors import UsageError
from polypseg.inference.runtime import open_session
from polypseg.model_info import IMAGENET, METADATA_KEY, ModelInfo

Normalisation = str | Sequence[Sequence[float]]

_NORMALISATIONS = {"imagenet": IMAGENET, "0-1": ((0,) * 3, (1,) * 3), "0-255": ((0,) * 3, (1 / 255,) * 3)}
_ONNX_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16, "tensor(double)": np.float64}
# Keeps the logit of 0 and 1 finite.
_MARGIN = 1e-6


@dataclass(frozen=True)
class ModelForm:
    """What a model from elsewhere cannot say of itself: its input's side and scaling, and whether it gives `logits`."""

    size: int | None = None
    normalisation: Normalisation | None = None
    logits: bool = False

    @property
    def is_given(self) -> bool:
        return self != ModelForm()

    def info(self) -> ModelInfo:
        if not self.size or self.size < 1 or self.normalisation is None:
            raise UsageError(
                "A module, or an ONNX file from elsewhere, needs the size and the normalisation that it was trained "
                'with, such as size=352, normalisation="imagenet" (--size 352 --normalisation imagenet).'
            )
        return ModelInfo({}, self.size, False, {}, "", *_mean_and_std(self.normalisation))


def _mean_and_std(normalisation: Normalisation) -> tuple[tuple[float, ...], tuple[float, ...]]:
    given: Any = normalisation
    if isinstance(given, str):
        given = _NORMALISATIONS.get(given.lower()) or [part.split(",") for part in given.split("/")]
    try:
        mean, std = np.array(given, float).reshape(2, 3).tolist()
    except (ValueError, TypeError):
        mean = std = [0]
    if min(std) <= 0 or max(mean) > 1:
        raise UsageError(
            f"The normalisation is {', '.join(_NORMALISATIONS)}, or three means and three deviations for values from "
            f"0 to 1, as in 0.5,0.5,0.5/0.25,0.25,0.25; not {normalisation!r}."
        )
    return tuple(mean), tuple(std)


def is_module(model: object) -> bool:
    """Without importing torch: whoever has a module has imported it."""
    return "torch" in sys.modules and isinstance(model, sys.modules["torch"].nn.Module)


class FunctionRuntime:
    """Calls a function on the whole image, one call at a time, since it need not be safe for threads."""

    device = "cpu"
    info = ModelInfo({}, 0, False, {}, "")

    def __init__(self, function: Callable[[np.ndarray], Any], form: ModelForm) -> None:
        if form.size or form.normalisation:
            raise UsageError("A function gets the image as it is, so it takes no size and no normalisation.")
        self._function, self._form, self._turn = function, form, threading.Lock()

    def __call__(self, frame: np.ndarray) -> np.ndarray:
        with self._turn:
            logits = _as_logits(self._function(frame.copy()), self._form)
        if logits.shape != frame.shape[:2]:
            raise UsageError(f"The model gave a map of {logits.shape}. Resize it to the image's {frame.shape[:2]}.")
        return logits


class ModuleRuntime:
    """Runs a PyTorch module where it lies, in evaluation mode, and leaves it in the mode that it had."""

    def __init__(self, module: Any, form: ModelForm) -> None:
        self.info, self._form, self._module, self._turn = form.info(), form, module, threading.Lock()
        self._weight = next(module.parameters(), sys.modules["torch"].zeros(()))
        self.device: str = self._weight.device.type

    def __call__(self, frame: np.ndarray) -> np.ndarray:
        torch = sys.modules["torch"]
        images = torch.from_numpy(_normalised(frame, self.info)).to(self._weight)
        with self._turn, torch.no_grad():
            training = [part for part in self._module.modules() if part.training]
            self._module.eval()
            try:
                return _as_logits(self._module(images), self._form)
            finally:
                for part in training:
                    part.training = True


class OwnOnnxRuntime:
    device = "cpu"

    def __init__(self, path: Path, form: ModelForm, threads: int) -> None:
        self._session, self._form = open_session(path, threads), form
        if METADATA_KEY in self._session.get_modelmeta().custom_metadata_map:
            raise UsageError(f"{path} is a polypseg model, which knows its own size, normalisation and output.")
        self.info = form.info()
        inputs = self._session.get_inputs()
        self._input = inputs[0]
        self._channels_last = self._input.shape[-1:] == [3]
        shape = self.feed(np.zeros((self.info.size, self.info.size, 3), np.uint8))[self._input.name].shape
        fixed = [(side, ours) for side, ours in zip(self._input.shape, shape, strict=False) if isinstance(side, int)]
        if len(inputs) > 1 or len(self._input.shape) != 4 or any(side != ours for side, ours in fixed):
            raise UsageError(f"{path} takes {[each.shape for each in inputs]}, but the size gives one {list(shape)}.")

    def feed(self, frame: np.ndarray) -> dict[str, np.ndarray]:
        images = _normalised(frame, self.info).astype(_ONNX_TYPES.get(self._input.type, np.float32))
        return {self._input.name: images.transpose(0, 2, 3, 1) if self._channels_last else images}

    def __call__(self, frame: np.ndarray) -> np.ndarray:
        try:
            outputs = self._session.run(None, self.feed(frame))
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise UsageError(f"The model does not run at size {self.info.size} ({error}).") from None
        return _as_logits(outputs, self._form)


def _normalised(frame: np.ndarray, info: ModelInfo) -> np.ndarray:
    """(1, 3, H, W) float32."""
    planes = frame.transpose(2, 0, 1)[None].astype(np.float32, order="C") / 255
    mean, std = np.array([info.mean, info.std], np.float32).reshape(2, 3, 1, 1)
    return (planes - mean) / std


def _as_logits(output: Any, form: ModelForm) -> np.ndarray:
    """(h, w) float32, or an error that says what to change."""
    if isinstance(output, list | tuple) and len(output) == 1:
        output = output[0]
    if hasattr(output, "detach"):
        output = output.detach().float().cpu().numpy()
    if not isinstance(output, np.ndarray):
        count = f" of {len(output)}" if isinstance(output, list | tuple | dict) else ""
        raise UsageError(f"The model gave a {type(output).__name__}{count}. Have it return only its final map.")
    values = output.squeeze().astype(np.float32)
    if values.ndim != 2:
        raise UsageError(f"The model gave the shape {output.shape}. Have it return one map: the polyp's channel.")
    if not np.isfinite(values).all():
        raise UsageError("The model's map holds NaN or infinity. Check its weights, its input's scale and precision.")
    low, high = values.min(), values.max()
    if form.logits:
        if low >= 0 and high <= 1:
            raise UsageError("The model's values all lie from 0 to 1, so they are probabilities. Leave out logits.")
        return values
    if low < -_MARGIN or high > 1 + _MARGIN:
        raise UsageError(
            f"The model gave values from {low:.3g} to {high:.3g}, not probabilities. If they are logits, apply a "
            "sigmoid or pass logits=True (--logits). If they run to 255, divide by that."
        )
    values = values.clip(_MARGIN, 1 - _MARGIN)
    return np.log(values / (1 - values))
