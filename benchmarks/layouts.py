"""What a capture's layout costs in Dice, on BKAI's validation frames. Needs POLYPSEG_DATA."""

import cv2
import numpy as np

from benchmarks.common import DATA
from polypseg import Segmenter
from polypseg.datasets.discovery import find_datasets, paired_samples
from polypseg.media.images import encode_jpeg
from polypseg.model_info import SHIPPED
from polypseg.parallel import map_ahead, worker_count

# The surround's colour, then (x, y, height) of the view and of an inset, on a screen of 1920×1080.
LAYOUTS = {
    "black surround": (0, (620, 60, 960), None),
    "grey surround": (128, (620, 60, 960), None),
    "white surround": (255, (620, 60, 960), None),
    "blue surround": ((25, 55, 130), (620, 60, 960), None),
    "large inset": (0, (780, 110, 840), (10, 110, 560)),
    "large inset on grey": (90, (780, 110, 840), (10, 110, 560)),
    "small view": (0, (1300, 120, 380), None),
    "small view on white": (245, (200, 500, 380), None),
}


def paste(screen, picture, place):
    x, y, height = place
    width = min(round(height * picture.shape[1] / picture.shape[0]), height * 4 // 3)
    screen[y : y + height, x : x + width] = cv2.resize(picture, (width, height), interpolation=cv2.INTER_AREA)


def capture(image, mask, other, surround, view, inset):
    screen, truth = np.full((1080, 1920, 3), surround, np.uint8), np.zeros((1080, 1920), np.uint8)
    ink = (0, 0, 0) if np.mean(surround) > 150 else (255, 255, 255)
    for line in range(4):
        cv2.putText(screen, "ID 0000 ROOM 2", (20, 900 + 40 * line), cv2.FONT_HERSHEY_SIMPLEX, 0.9, ink, 2)
    paste(screen, image, view)
    paste(truth, mask * np.uint8(255), view)
    if inset:
        paste(screen, other, inset)
    return encode_jpeg(screen, 95), truth > 127


def with_guide_box(image, mask):
    """The scope guide's green box, in the lower corner that hides less of the polyp."""
    height, width = (round(0.3 * side) for side in mask.shape)
    corner = min((np.s_[-height:, :width], np.s_[-height:, -width:]), key=lambda each: mask[each].sum())
    image, mask = image.copy(), mask.copy()
    image[corner], mask[corner] = (15, 165, 135), False
    return image, mask


def measure(scratch, models=SHIPPED, every=1):
    if DATA is None:
        return
    frames = [sample.load() for sample in paired_samples(find_datasets([DATA / "BKAI/validation"]))[::every]]
    for name in models:
        segment = Segmenter(name, workers=worker_count())

        def mean_dice(change, segment=segment):
            def dice(index):
                image, truth = change(*frames[index], frames[index - 1][0])
                found = segment(image).mask
                return 2 * np.sum(found & truth) / max(1, found.sum() + truth.sum())

            return np.mean(list(map_ahead(dice, range(len(frames)))))

        plain = mean_dice(lambda image, mask, _: (image, mask))
        boxed = mean_dice(lambda image, mask, _: with_guide_box(image, mask))
        yield f"{name}, scope guide's box", boxed, "the plain frames", plain, "Dice"
        for layout, parts in LAYOUTS.items():
            pasted = mean_dice(lambda *pictures, parts=parts: capture(*pictures, *parts))
            yield f"{name}, {layout}", pasted, "the plain frames", plain, "Dice"
