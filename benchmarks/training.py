"""Training speed on `fast`'s network, against a plain float32 loop with a DataLoader and flips."""

import json
import sys

from benchmarks.common import PROGRAM, run, write_dataset

BATCH = 16

PEER = """
import sys, time, pathlib, cv2, torch
from polypseg.networks.registry import build
from polypseg.training.losses import segmentation_loss
from polypseg.training.recipe import load_recipe
data, recipe = pathlib.Path(sys.argv[1]), load_recipe("fast", sys.argv[3:])
def tensor(pixels):
    return torch.from_numpy(cv2.resize(pixels, (recipe.size,) * 2)).view(recipe.size, recipe.size, -1).permute(2, 0, 1)
def collate(paths):
    pairs = [(cv2.imread(str(path)), cv2.imread(f"{data}/masks/{path.stem}.png")[..., :1]) for path in paths]
    return [torch.stack([tensor(each) for each in side]).flip(3) / 255 for side in zip(*pairs)]
device, workers = ("cuda", 8) if torch.cuda.is_available() else ("cpu", 0)
network = build(recipe.network, recipe.size).to(device)
optimizer, began = torch.optim.AdamW(network.parameters()), time.perf_counter()
paths = list(data.glob("images/*"))
for images, masks in torch.utils.data.DataLoader(paths, recipe.batch, True, collate_fn=collate, num_workers=workers):
    optimizer.zero_grad()
    segmentation_loss(network(images.to(device)), masks.to(device), recipe.loss).backward()
    optimizer.step()
pathlib.Path(sys.argv[2]).write_text(str(time.perf_counter() - began))
"""


def both_rates(scratch, data, *changes):
    """Images a second over one epoch of `data`: polypseg's, with all its augmentation, and the plain loop's."""
    changes += ("backbone_weights=random", "teacher=''", f"batch={BATCH}", "epochs=1", "validation={share=0,times=1}")
    run(*PROGRAM, "train", "fast", "--data", data, "--out", scratch / "run", *(f"--set={each}" for each in changes))
    (last,) = json.loads((scratch / "run/history.json").read_text())
    run(sys.executable, "-c", PEER, data, scratch / "seconds", *changes)
    return last["images"] / last["seconds"], last["images"] / float((scratch / "seconds").read_text())


def measure(scratch):
    ours, plain = both_rates(scratch, write_dataset(scratch / "data", 16 * BATCH, (640, 512)))
    yield "train fast", ours, "a plain loop", plain, "images/s"
