"""How time and memory grow with ten times the frames."""

import cv2
import numpy as np

from benchmarks.common import PROGRAM, run

TRAIN_DATASET = 1450


def write_distinct(folder, count):
    """Small frames that all differ, so that the search for duplicates has its usual work."""
    random, mask = np.random.default_rng(0), cv2.circle(np.zeros((96, 128), np.uint8), (60, 50), 20, 255, -1)
    for name in ("images", "masks"):
        (folder / name).mkdir(parents=True)
    for number in range(count):
        cv2.imwrite(
            f"{folder}/images/{number}.jpg", cv2.resize(random.integers(0, 255, (8, 8, 3), np.uint8), (128, 96))
        )
        cv2.imwrite(f"{folder}/masks/{number}.png", mask)
    return folder


def measure(scratch):
    large, small = (run(*PROGRAM, "check", write_distinct(scratch / f"check{n}", n))[0] for n in (30_000, 3_000))
    yield "check, 30,000 frames", large, "3,000 frames", small, "s"

    memory = []
    for count in (10 * TRAIN_DATASET, TRAIN_DATASET):
        data = write_distinct(scratch / f"train{count}", count)
        changes = (f"epochs={48 / count}", "validation.share=0.002", "validation.times=1")
        words = ("train", "finetune", "--from", "fast", "--data", data, "--out", scratch / f"run{count}")
        memory.append(run(*PROGRAM, *words, *(f"--set={each}" for each in changes))[1])
    yield f"fine-tune fast, {10 * TRAIN_DATASET:,} frames", memory[0], f"{TRAIN_DATASET:,} frames", memory[1], "MB"
