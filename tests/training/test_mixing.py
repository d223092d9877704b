import torch

from polypseg.training.augmentation import augment
from polypseg.training.mixing import paste
from polypseg.training.recipe import Augmentation


def records(count, window):
    """Red wall, with a green polyp in `window`."""
    batch = torch.tensor([200, 0, 0, 0], dtype=torch.uint8).repeat(count, 64, 64, 1)
    batch[:, window, window] = torch.tensor([0, 255, 0, 255], dtype=torch.uint8)
    return batch


def test_a_fold_removes_a_polyp_or_keeps_it_whole_and_the_label_follows():
    torch.manual_seed(0)
    images, masks = augment(records(200, slice(40, 52)), 64, Augmentation(fold=1, flips=False))
    assert torch.allclose(images[:, 1:2], masks)
    gone = masks.sum((1, 2, 3)) == 0
    assert 0.4 < gone.float().mean() < 0.8
    assert masks[~gone][:, :, 40:52, 40:52].min() > 0.999
    assert images[gone][:, 0, 44:48, 44:48].min() > 0.7  # wall, not a hole


def test_a_polyp_that_fills_the_frame_is_not_cut():
    batch = records(50, slice(4, 60))
    folded, plain = (augment(batch, 64, Augmentation(fold=chance, flips=False))[1] for chance in (1, 0))
    assert torch.allclose(folded[..., 4:60, 4:60], plain[..., 4:60, 4:60])


def test_only_a_lit_polyp_free_frame_gets_a_polyp_and_in_its_own_colours():
    frames = torch.full((6, 4, 64, 64), 0.4)
    frames[:, 3] = 0
    frames[[0, 2, 4], :, 20:30, 20:30] = torch.tensor([0.8, 0.8, 0.8, 1]).view(4, 1, 1)
    frames[1, 2], frames[3, :3], frames[5, 3, 50:, 50:] = 0.2, 0, 1
    pasted = paste(frames, 1)
    assert torch.equal(pasted[1, 3], frames[0, 3])
    assert torch.allclose(pasted[1, :3, 25, 25], torch.tensor([0.8, 0.8, 0.4]), atol=1e-3)
    assert torch.equal(pasted[2:], frames[2:]) and torch.equal(pasted[0], frames[0])
