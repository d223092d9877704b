"""What the default pair and each model alone find in the real clip. Needs POLYPSEG_DATA."""

import json
from collections import Counter

from benchmarks.common import DATA, PROGRAM, run
from polypseg.model_info import SHIPPED

MATCHING_IOU = 0.3


def iou(a, b):
    overlap = max(0, min(a[2], b[2]) - max(a[0], b[0])) * max(0, min(a[3], b[3]) - max(a[1], b[1]))
    return overlap / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - overlap)


def measure(scratch):
    if DATA is None:
        return
    labels = json.loads((DATA / "video/two-polyps.boxes.json").read_text())["frames"]
    for name, options in {"default": (), **{name: ("--model", name) for name in SHIPPED}}.items():
        run(*PROGRAM, "predict", DATA / "video/two-polyps.mp4", *options, "--out", scratch / name)
        folder = scratch / name / "two-polyps"
        # For each frame and labelled box, the track that found it. The first box is the polyp that stays.
        tracks = [
            [
                next((p["track"] for p in row["polyps"] if iou(p["box"], box["bbox"]) >= MATCHING_IOU), 0)
                for box in boxes
            ]
            for boxes, row in zip(
                labels, map(json.loads, (folder / "frames.jsonl").read_text().splitlines()), strict=True
            )
        ]
        every, staying = [track for row in tracks for track in row], Counter(row[0] for row in tracks if row and row[0])
        yield f"{name}, found", sum(map(bool, every)), "labelled", len(every), "boxes"
        yield (
            f"{name}, the staying polyp under one id",
            max(staying.values(), default=0),
            "in view",
            len(labels),
            "frames",
        )
        yield (
            f"{name}, findings",
            len(json.loads((folder / "polyps.json").read_text())["polyps"]),
            "labelled",
            2,
            "polyps",
        )
