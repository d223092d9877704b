import pytest
import torch
from builders import dice

from polypseg import PolypsegError, Segmenter
from polypseg.inference.segmenter import segment_with
from polypseg.inference.torch_runtime import TorchRuntime
from polypseg.model_info import SHIPPED
from polypseg.networks.loading import load_model


@pytest.mark.parametrize("name", SHIPPED)
def test_the_one_stored_copy_also_runs_in_torch(frame, name):
    in_torch = segment_with(TorchRuntime(load_model(name), "cpu"), frame, 0.5)
    assert dice(in_torch.mask, Segmenter(name, device="cpu", threshold=0.5)(frame).mask) > 0.98


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("name", SHIPPED)
def test_the_gpu_gives_the_cpus_masks(scenes, name):
    gpu, cpu = Segmenter(name, device="cuda"), Segmenter(name, device="cpu")
    for image, _ in scenes:
        assert (gpu(image).mask != cpu(image).mask).mean() < 0.003


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_cuda_never_falls_back_to_the_cpu():
    with pytest.raises(PolypsegError, match="no GPU"):
        Segmenter("fast", device="cuda")
