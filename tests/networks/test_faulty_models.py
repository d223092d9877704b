import numpy as np
import onnx
import pytest
from builders import save
from onnx import numpy_helper
from safetensors.torch import load_file, save_file

from polypseg import PolypsegError, Segmenter
from polypseg.model_info import METADATA_KEY, locate_model
from polypseg.networks.loading import load_model
from polypseg.training.storage import save_weights

BIAS = "network.decoder.head.bias"


def changed_model(folder, values):
    """The shipped `fast` with other values for one weight, or without it."""
    model = onnx.load(locate_model("fast"))
    weight = next(each for each in model.graph.initializer if each.name == BIAS)
    if values is None:
        model.graph.initializer.remove(weight)
    else:
        weight.CopyFrom(numpy_helper.from_array(np.array(values, np.float32), BIAS))
    onnx.save(model, folder / "a.onnx")
    return folder / "a.onnx"


@pytest.mark.parametrize("values", [None, [0, 0], [np.nan]])
def test_a_missing_misshapen_or_nan_weight_is_refused(tmp_path, frame, values):
    path = changed_model(tmp_path, values)
    with pytest.raises(PolypsegError, match=r"faulty weights, among decoder\.head\.bias"):
        load_model(path)
    with pytest.raises(PolypsegError, match=r"not an ONNX model that can be loaded|is faulty|not numbers"):
        Segmenter(path, device="cpu")(frame)


def test_a_safetensors_file_needs_every_weight(tmp_path):
    model = load_model("fast")
    save_weights(tmp_path / "a.safetensors", model.network, model.info)
    tensors = load_file(tmp_path / "a.safetensors")
    del tensors["decoder.head.weight"]
    save_file(tensors, tmp_path / "b.safetensors", {METADATA_KEY: model.info.to_json()})
    with pytest.raises(PolypsegError, match=r"decoder\.head\.weight"):
        load_model(tmp_path / "b.safetensors")


def test_a_nan_in_the_map_is_never_a_clean_frame(cli, tmp_path, frame):
    words = ("--model", changed_model(tmp_path, [np.nan]), "--out", "out", "--device", "cpu")
    assert "not numbers" in cli("predict", save(tmp_path / "a.png", frame), *words, status=1).err
    assert not (tmp_path / "out/masks").exists()
