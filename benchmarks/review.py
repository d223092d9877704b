"""Reviewing 5,000 findings in Chromium: from a key to the next finding's name and picture on the screen."""

import json
import os
import shutil

import numpy as np

from benchmarks.browser import page_of
from benchmarks.common import PROGRAM, run, write_clip

PER_RECORDING, STEPS = 10, 60
TIMED_PRESS = """async (key) => {
    const began = performance.now(), before = title.textContent;
    document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
    do await new Promise(requestAnimationFrame);
    while (title.textContent === before || picture.hidden);
    return performance.now() - began;
}"""


def write_study(folder, findings):
    """Copies of one real recording's results, with its first finding repeated."""
    clip = write_clip(folder.with_suffix(".mp4"), 50, (1280, 720), {"preset": "superfast"})
    run(*PROGRAM, "predict", clip, "--no-overlay", "--out", folder)
    first = folder / clip.stem
    summary = json.loads((first / "polyps.json").read_text())
    summary["polyps"] = [summary["polyps"][0] | {"track": n + 1, "frames": n + 1} for n in range(PER_RECORDING)]
    (first / "polyps.json").write_text(json.dumps(summary))
    for number in range(1, findings // PER_RECORDING):
        shutil.copytree(first, folder / f"patient-{number}", copy_function=os.link)
    return folder


def press_times(folder):
    """The 95th percentile by key, at two findings a second."""
    times = {"ArrowRight": [], "k": []}
    with page_of("review", folder) as page:
        page.locator("#picture").wait_for()
        for key in [*times] * STEPS:
            page.wait_for_timeout(500)
            times[key].append(page.evaluate(TIMED_PRESS, key))
    return {key: np.percentile(each, 95) for key, each in times.items()}


def measure(scratch):
    many, few = (press_times(write_study(scratch / f"study{count}", count)) for count in (5000, 150))
    for key, work in (("ArrowRight", "next finding"), ("k", "keep and go on")):
        yield f"{work}, of 5,000, 95th percentile", many[key], "of 150", few[key], "ms"
