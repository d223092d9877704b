import threading
import time
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
import torch
from builders import dice

from polypseg import PolypsegError, Segmenter
from polypseg.inference.batching import Batcher
from polypseg.inference.outline_settings import OutlineSettings
from polypseg.inference.segmenter import segment_with
from polypseg.inference.torch_runtime import TorchRuntime, with_half_weights
from polypseg.model_info import SHIPPED
from polypseg.networks.loading import load_model


@pytest.mark.parametrize("name", SHIPPED)
def test_the_one_stored_copy_also_runs_in_torch(frame, name):
    in_torch = segment_with(TorchRuntime(load_model(name), "cpu"), frame, OutlineSettings())
    assert dice(in_torch.mask, Segmenter(name, device="cpu", threshold=0.5, min_score=0)(frame).mask) > 0.98


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("name", SHIPPED)
def test_the_gpu_gives_the_cpus_masks(scenes, name):
    gpu, cpu = Segmenter(name, device="cuda", workers=8), Segmenter(name, device="cpu")
    images = [image for image, _ in scenes] * 8
    with ThreadPoolExecutor(8) as pool:
        for image, result in zip(images, pool.map(gpu, images), strict=True):
            assert (result.mask != cpu(image).mask).mean() < 0.003


@pytest.mark.parametrize("name", SHIPPED)
def test_the_gpus_half_precision_keeps_the_map(frame, name):
    small = torch.from_numpy(cv2.resize(frame, (224, 224)))[None]
    with torch.no_grad():
        expected = load_model(name)(small).sigmoid()
        with torch.autocast("cpu", torch.float16):
            found = with_half_weights(load_model(name))(small).float().sigmoid()
    assert expected.max() > 0.9 and (found - expected).abs().mean() < 0.002


def test_frames_that_arrive_during_a_batch_share_the_next_and_each_caller_gets_its_own():
    sizes, release = [], threading.Event()

    def run(frames):
        sizes.append(len(frames))
        release.wait()
        return np.stack(frames) * 2

    batcher = Batcher(run, 4)
    with ThreadPoolExecutor(7) as pool:
        answers = pool.map(batcher, np.arange(7))
        while sum(sizes) + len(batcher._waiting) < 7:
            time.sleep(0.001)
        release.set()
        assert list(answers) == [0, 2, 4, 6, 8, 10, 12]
    assert max(sizes) <= 4 and len(sizes) <= 3


def test_a_failed_batch_raises_and_the_next_one_runs():
    batcher = Batcher(lambda frames: np.array([1 // int(each) for each in frames]), 4)
    with pytest.raises(ZeroDivisionError):
        batcher(np.array(0))
    assert batcher(np.array(1)) == 1


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_cuda_never_falls_back_to_the_cpu():
    with pytest.raises(PolypsegError, match="no GPU"):
        Segmenter("fast", device="cuda")


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
@pytest.mark.parametrize("computes", [False, True])
def test_auto_falls_back_from_a_gpu_that_cannot_run_the_model_and_says_so(monkeypatch, caplog, frame, computes):
    def out_of_memory(*_):
        raise torch.OutOfMemoryError("CUDA out of memory.\nDetails")

    monkeypatch.setattr("shutil.which", lambda _: "nvidia-smi")
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    if computes:
        monkeypatch.setattr("polypseg.inference.torch_runtime.usable_device", lambda _: "cuda")
        monkeypatch.setattr("polypseg.inference.torch_runtime.CudaRuntime", out_of_memory)
    segment = Segmenter("fast")
    assert segment.device == "cpu" and segment(frame).polyps and "Using the CPU instead" in caplog.text
    with pytest.raises(PolypsegError, match="cannot run the model"):
        Segmenter("fast", device="cuda")
