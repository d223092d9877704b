from contextlib import closing

import cv2
import numpy as np
import pytest
import torch
from lightning.fabric import Fabric

from polypseg.datasets.samples import Sample
from polypseg.training.artefacts import add_artefacts
from polypseg.training.augmentation import augment
from polypseg.training.batches import Batches
from polypseg.training.frame_store import FrameStore
from polypseg.training.pasting import paste_decoy, paste_polyp
from polypseg.training.recipe import Artefacts, Augmentation, load_recipe


def record(tissue=(200, 110, 90), radius=10, centre=(60, 50)):
    """Plain tissue with a disc of half its green."""
    pixels = np.full((128, 128, 4), (*tissue, 0), np.uint8)
    return cv2.circle(pixels, centre, radius, (tissue[0], tissue[1] // 2, tissue[2], 255), -1) if radius else pixels


@pytest.mark.parametrize("name", Artefacts.model_fields)
def test_each_artefact_changes_the_picture_and_spares_the_label(name):
    original = np.random.default_rng(0).integers(0, 256, (400, 400, 4), np.uint8)
    original[-160:, :160, 3] = 0  # where the guide's box goes
    changed = original.copy()
    add_artefacts(changed, Artefacts(**{name: 1}), np.random.default_rng(0))
    assert not np.array_equal(changed[..., :3], original[..., :3])
    assert np.array_equal(changed[..., 3], original[..., 3])


def test_a_polyp_under_the_guides_box_is_no_longer_labelled():
    changed = record(radius=5, centre=(8, 120))
    add_artefacts(changed, Artefacts(guide_box=1), np.random.default_rng(0))
    assert not changed[..., 3].any()


@pytest.mark.parametrize("seed", range(4))
def test_a_pasted_polyp_takes_the_scenes_light_and_brings_its_label(seed):
    scene = record((120, 80, 40), radius=0)
    paste_polyp(scene, record(), 0.09, np.random.default_rng(seed))
    assert np.abs(np.median(scene[scene[..., 3] == 255], axis=0)[:3] - (120, 40, 40)).max() <= 4
    assert np.abs(scene[scene[..., 3] == 0][:, :3].astype(int) - (120, 80, 40)).max() <= 4


@pytest.mark.parametrize(("key", "polyps"), [("paste", 1), ("paste_beside", 2)])
def test_a_frame_with_a_polyp_gets_a_second_only_if_asked(tmp_path, key, polyps):
    recipe = load_recipe("dcrnet", ["batch=16", f"augmentation={{{key}=1,flips=false}}"])
    scene = record()
    with closing(FrameStore([Sample("data", "0", tmp_path)], 128, recipe, tmp_path)) as frames:
        frames.put(0, scene[..., :3], scene[..., 3] > 0)
        with closing(Batches(Fabric(accelerator="cpu"), frames, recipe)) as batches:
            masks = batches.make(0, 128).masks[:, 0].numpy() > 0.5
    assert masks[:, scene[..., 3] > 0].all()
    assert np.median([cv2.connectedComponents(mask.view(np.uint8))[0] - 1 for mask in masks]) == polyps


def test_decoys_have_no_label_and_nothing_lands_on_the_surround():
    scene, surround, donor = record(radius=0), record((5, 5, 5), radius=0), record()
    donor[::2, :, 2] = 0
    paste_decoy(scene, donor, 0.09, np.random.default_rng(0))
    paste_polyp(surround, donor, 0.09, np.random.default_rng(0))
    assert not scene[..., 3].any() and not np.array_equal(scene, record(radius=0))
    assert np.array_equal(surround, record((5, 5, 5), radius=0))


def test_a_close_up_fills_the_view_with_the_polyp():
    torch.manual_seed(0)
    records = torch.from_numpy(np.stack([record(radius=22, centre=(95, 30))] * 16))
    assert augment(records, 32, Augmentation(rotation=180, close_ups=1))[1].mean((1, 2, 3)).min() > 0.35


def test_shrinking_turns_fine_stripes_grey():
    records = torch.zeros(1, 129, 129, 4, dtype=torch.uint8)
    records[:, :, ::2] = 255
    assert (augment(records, 43, Augmentation())[0][..., 2:-2, 2:-2] - 0.5).abs().max() < 0.05


def test_quarter_turns_leave_no_black_corners():
    records = torch.full((16, 32, 32, 4), 255, dtype=torch.uint8)
    assert augment(records, 32, Augmentation(rotation=180, quarter_turns=1))[0].min() > 0.99
