import copy
import json

import pytest
import torch
from builders import TINY_RECIPE, blob, blob_dataset, dice

from polypseg import Segmenter
from polypseg.networks.registry import NETWORKS, build, parse_settings
from polypseg.training.losses import segmentation_loss
from polypseg.training.replay import ReplayedPass

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def pass_of(network):
    def work(images, masks):
        network.zero_grad()
        loss = segmentation_loss(network(images), masks, "weighted_bce_iou")
        loss.backward()
        return (loss.detach(),)

    return work


def flat(tensors):
    return torch.cat([each.flatten().float() for each in tensors if each is not None])


@pytest.mark.parametrize("architecture", NETWORKS)
def test_a_replayed_pass_gives_the_plain_ones_loss_gradients_and_statistics(architecture):
    torch.manual_seed(0)
    plain = build(parse_settings({"architecture": architecture}), 64).cuda()
    for module in plain.modules():
        if isinstance(module, torch.nn.Dropout2d):
            module.p = 0
    twin = copy.deepcopy(plain)
    replayed = ReplayedPass(pass_of(twin), twin)
    for size in (64, 64, 96, 96):
        images = torch.randn(4, 3, size, size, device="cuda")
        masks = (images[:, :1] > 0.5).float()
        assert replayed(images, masks)[0].item() == pytest.approx(pass_of(plain)(images, masks)[0].item(), rel=1e-3)
        ours, theirs = (flat(each.grad for each in network.parameters()) for network in (twin, plain))
        assert (ours - theirs).norm() < 0.02 * theirs.norm()
        assert torch.allclose(flat(twin.buffers()), flat(plain.buffers()), rtol=1e-2, atol=1e-3)


def test_a_run_learns_on_the_gpu_and_goes_on_on_the_cpu(cli, tmp_path):
    blob_dataset(tmp_path / "data")
    (tmp_path / "tiny.toml").write_text(TINY_RECIPE)
    train = ("train", "tiny.toml", "--data", "data", "--out", "run")
    cli(*train, "--device", "cuda", "--set", "epochs=30")
    image, mask = blob(99)
    assert dice(Segmenter(tmp_path / "run", device="cuda")(image).mask, mask) > 0.8

    before = json.loads((tmp_path / "run/history.json").read_text())
    cli(*train, "--device", "cpu", "--set", "epochs=31", "--resume")
    after = json.loads((tmp_path / "run/history.json").read_text())
    assert after[:-1] == before and after[-1]["dice"] > 0.8
