"""Findings on glides over test stills, with each part of the tracking switched off in turn. Needs POLYPSEG_DATA."""

import math
import zlib
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cache
from unittest.mock import patch

from benchmarks.common import CLEAN_SETS, DATA, TEST_SETS
from benchmarks.glide_maker import write_glide
from polypseg import Segmenter
from polypseg.datasets.discovery import find_datasets, paired_samples
from polypseg.datasets.recordings import find_recordings
from polypseg.evaluation.video_scores import Timeline, score_recording, summarise
from polypseg.media.video import Video
from polypseg.parallel import map_ahead
from polypseg.tracking.frames import follow
from polypseg.tracking.looks import Looker
from polypseg.tracking.motion import Motion

EVERY = 3

# What to set in `polypseg.tracking` to do without each part.
WITHOUT = {
    "the second opinion": {},
    "evidence: three looks in a row": {"evidence._ENOUGH": 1e-9, "evidence._MOST_LOSS": 1e9},
    "the image's motion": {"motion._LEAST_MATCH": math.inf},
    "rejoining": {"numbering.REJOIN_SECONDS": 0},
    "carried outlines": {"tracker._STILL_THERE": math.inf},
    "the glare rule": {"tracker._ALL_GLARE": 1, "tracker._SOME_GLARE": 1},
}


def write_glides(folder, samples):
    def write(numbered):
        write_glide(folder / f"{numbered[0]}.mp4", *numbered[1].load(), seed=numbered[0])

    list(map_ahead(write, enumerate(samples)))
    return find_recordings([folder], [], None)


def once_per(work, key):
    """`work`, run once for all the calls to which `key` gives one value."""
    answers = {}

    def run(*arguments):
        which = key(*arguments)
        if which not in answers:
            answers[which] = work(*arguments)
        return answers[which]

    return run


class Replay(list):
    """A recording's frames, decoded once."""

    live, first_index = False, 0


def score_variants(recordings, watch, variants):
    """Each variant's scores by recording. They share each frame's look and, unless they change it, its motion."""
    scores = {name: [] for name in variants}
    for recording in recordings:
        with closing(Video(recording.path)) as video:
            frames = Replay(video)
        shared = {
            "looks.Looker._glance": once_per(Looker._glance, lambda _, frame, beside=None: (frame.index, not beside)),
            "looks.Looker._look": once_per(Looker._look, lambda _, glance: (glance.frame, glance.thumbnail)),
        }
        motion = {"frames.Motion": cache(Motion)}
        for name, settings in variants.items():
            patches = shared | settings
            if "motion._LEAST_MATCH" not in settings:
                patches |= motion
            with ExitStack() as stack:
                for target, value in patches.items():
                    stack.enter_context(patch(f"polypseg.tracking.{target}", value))
                used = replace(watch, judge=None) if name == "the second opinion" else watch
                scores[name].append(score_recording(recording, Timeline.of(follow(frames, used))))
    return scores


def figures(scores):
    with_polyp, clean = [each for each in scores if each.polyps], [each for each in scores if not each.polyps]
    summary = summarise("", with_polyp)
    followed = [polyp.followed for each in with_polyp for polyp in each.polyps]
    return {
        "glides whose polyp is found": sum(any(p.findings for p in each.polyps) for each in with_polyp)
        / len(with_polyp),
        "findings per polyp": summary.findings_per_polyp,
        "polyp-free glides with a finding": sum(each.false_findings > 0 for each in clean) / len(clean),
        "median delay in seconds": summary.delay,
        "share of frames under one id": sum(followed) / len(followed),
    }


def measure(scratch):
    if DATA is None:
        return
    datasets = find_datasets([DATA / name for name in TEST_SETS], [DATA / name for name in CLEAN_SETS])
    recordings = write_glides(scratch, paired_samples(datasets)[::EVERY])
    segmenter = Segmenter(device="cpu", workers=2)
    segmenter.runtime = once_per(segmenter.runtime, zlib.crc32)
    segmenter.runtime.info = segmenter.info
    scores = score_variants(recordings, segmenter.watch(every_frame=False), {"all": {}} | WITHOUT)
    whole = figures(scores.pop("all"))
    for name, without in scores.items():
        for figure, value in figures(without).items():
            yield f"{figure}, of {len(recordings)} glides", whole[figure], f"without {name}", value, ""
