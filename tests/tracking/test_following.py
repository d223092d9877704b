"""Scenes whose polyps are green discs, watched by a function that scores each by its green."""

import threading
from dataclasses import dataclass, field, replace
from functools import partial

import cv2
import numpy as np
import pytest

from polypseg.inference.outline_settings import OutlineSettings
from polypseg.inference.result import Result
from polypseg.media.video import TimedFrame
from polypseg.media.view import whole
from polypseg.tracking.findings import Findings
from polypseg.tracking.frames import FrameResult, PassedFrame, Watch, follow, follow_looks
from polypseg.tracking.looks import Looker
from polypseg.tracking.quality import why_unclear
from polypseg.tracking.thumbnail import Thumbnail
from polypseg.tracking.tracker import Tracker

RATE, SIDE = 30, 240


def wall(*places, seed=0):
    random = np.random.default_rng(seed)
    light = sum(cv2.resize(random.random((n // 4, n)), (4 * SIDE, SIDE), interpolation=2) for n in (40, 120))
    image = ((0.6 + 0.15 * light[..., None]) * (230, 110, 60)).astype(np.uint8)
    for x in places:
        cv2.circle(image, (x, SIDE // 2), 22, (150, 200, 60), -1)
    return image


def pan(image, positions):
    return [np.ascontiguousarray(image[:, round(x) : round(x) + SIDE]) for x in positions]


def sway(count, centre=20):
    return centre + 12 * np.sin(np.arange(count) / 4)


@dataclass
class Source:
    images: list
    live: bool = False
    first_index: int = 0

    def __iter__(self):
        return (TimedFrame(n, n / RATE, partial(np.asarray, image)) for n, image in enumerate(self.images))


@dataclass
class Eye:
    """`blind` holds the calls, from 0, at which it sees nothing."""

    logit: float = 5.0
    blind: range = range(0)
    calls: list = field(default_factory=list)

    def __call__(self, image, view):
        logits = np.where((image[..., 1] >= 195) & (len(self.calls) not in self.blind), self.logit, -9.0)
        self.calls.append(view)
        return Result.from_logits(image, whole(image), logits.astype(np.float32), OutlineSettings())


def scoring(score):
    def segment(image, view):
        result = Eye()(image, view)
        return replace(result, regions=[replace(region, score=score) for region in result.regions])

    return segment


def watched(images, eye=None, min_score=0.5, **options):
    return list(follow(Source(images), Watch(eye or Eye(), min_score, **options)))


def numbers(results):
    return [sorted(polyp.track for polyp in each.polyps) if isinstance(each, FrameResult) else [] for each in results]


def findings(results):
    collected = Findings()
    ended = [finding for each in results if isinstance(each, FrameResult) for finding in collected.add(each)]
    return ended + collected.finish()


def test_a_faint_steady_polyp_becomes_a_finding_and_bright_flashes_do_not():
    (faint,) = findings(watched(pan(wall(140), sway(45)), Eye(logit=0.7)))
    assert 0.25 < faint.found_time < 0.5
    flashes = [pan(wall(140) if n % 12 < 3 else wall(), [x])[0] for n, x in enumerate(sway(60))]
    assert not any(numbers(watched(flashes, Eye(logit=9))))


def test_the_outline_of_a_very_faint_finding_does_not_flicker():
    shown = numbers(watched(pan(wall(140), sway(46)), scoring(0.25), min_score=0.15))
    assert shown == [[]] * 12 + [[1]] * 34


def test_an_overruled_region_is_followed_on_key_frames_alone():
    eye = Eye()
    assert not findings(watched(pan(wall(140), sway(90)), eye, judge=lambda *_: 0.0001))
    assert 30 <= len(eye.calls) <= 34


def test_the_minimum_score_does_not_choose_the_frames():
    images = pan(wall(), sway(20)) + pan(wall(140), sway(40))
    lenient, strict = (watched(images, scoring(0.3), min_score=score) for score in (0.15, 0.6))
    assert findings(lenient) and not findings(strict)
    assert list(map(type, lenient)) == list(map(type, strict)) and isinstance(strict[-3], FrameResult)


def test_an_outline_starts_where_its_polyp_does_and_clean_stretches_are_passed_over():
    eye, places = Eye(), sway(140)
    results = watched(pan(wall(), places[:61]) + pan(wall(140), places[61:80]) + pan(wall(), places[80:]), eye)
    assert numbers(results) == [[]] * 61 + [[1]] * 19 + [[]] * 60
    assert [each.frame for each in results] == list(range(140)) and len(eye.calls) < 80
    assert isinstance(results[1], PassedFrame) and findings(results)[0].found_time < 61 / RATE + 0.2


def test_a_polyp_keeps_its_number_when_its_outline_runs_into_a_weaker_one():
    def beside_a_fold(image, view):
        calls.append(view)
        logits = np.full((SIDE, SIDE), -9, np.float32)
        logits[20:60, 100:140], logits[70:200, 100:140] = 5, 1
        if len(calls) > 20:
            logits[60:70, 100:140] = 1
        return Result.from_logits(image, whole(image), logits, OutlineSettings())

    calls = []
    last = watched(pan(wall(), 20 + np.arange(40) % 2 * 2), beside_a_fold, every_frame=True)[-1]
    assert [polyp.track for polyp in last.polyps if not polyp.carried] == [1] and len(calls) == 40


def test_the_number_of_workers_changes_nothing():
    images = pan(wall(300, 600), np.linspace(0, 700, 100))
    first, second = (
        [each.to_dict() for each in watched(images, workers=n) if isinstance(each, FrameResult)] for n in (1, 4)
    )
    assert first == second and first[-1]["frame"] > 90


def test_a_frozen_picture_is_segmented_once_and_still_counts():
    eye = Eye()
    assert numbers(watched(pan(wall(140), [20] * 30), eye)) == [[1]] * 30 and len(eye.calls) == 1


def test_two_polyps_side_by_side_stay_two_in_a_quick_pan():
    results = watched(pan(wall(130, 185), 40 + 35 * np.sin(np.arange(40) / 2)))
    assert all([each.track for each in sorted(result.polyps, key=lambda p: p.box)] == [1, 2] for result in results)


def test_a_polyp_that_comes_back_keeps_its_number_and_its_lookalike_gets_another():
    there_and_back = np.interp(np.arange(130), [0, 10, 40, 60, 90, 130], [20, 20, 220, 220, 20, 330])
    seen = [each[0] for each in numbers(watched(pan(wall(120, 520), there_and_back))) if each]
    assert seen == sorted(seen) and set(seen) == {1, 2}


@pytest.mark.parametrize(("seed", "count"), [(0, 1), (1, 2)])
def test_across_a_lost_picture_only_its_looks_can_rejoin_a_polyp(seed, count):
    def small_polyp(seed):
        return cv2.circle(wall(seed=seed), (140, 120), 6, (150, 200, 60), -1)

    dark = [np.zeros((SIDE, SIDE, 3), np.uint8)] * 60
    images = pan(small_polyp(0), sway(15)) + dark + [np.rot90(each).copy() for each in pan(small_polyp(seed), sway(15))]
    assert len(findings(watched(images))) == count


def test_a_polyp_that_left_over_the_edge_is_known_by_its_clearest_sighting():
    scene = cv2.circle(wall(), (140, 120), 16, (150, 200, 60), -1)
    leaving = pan(scene, np.interp(np.arange(40), [0, 15, 39], [0, 10, 150]))
    dark = [np.zeros((SIDE, SIDE, 3), np.uint8)] * 40
    images = leaving + dark + [np.rot90(each).copy() for each in pan(scene, sway(15))]
    assert len(findings(watched(images))) == 1


def test_an_outline_is_carried_over_a_dropout_with_the_tissue():
    results = watched(pan(wall(170), np.arange(30) * 2), Eye(blind=range(15, 22)), every_frame=True)
    assert [polyp.carried for each in results for polyp in each.polyps] == [15 <= n < 22 for n in range(30)]
    assert results[21].polyps[0].box.centre[0] == pytest.approx(170 - 42, abs=3)


def test_glare_that_slides_over_the_tissue_is_no_finding():
    def lit(image, x):
        return cv2.circle(cv2.circle(image, (x, 120), 22, (150, 200, 60), -1), (x, 120), 12, (255, 255, 255), -1)

    places = np.arange(40) * 4
    assert findings(watched(pan(lit(wall(), 200), places)))
    assert not findings(watched([lit(each, 120) for each in pan(wall(), places)]))


@pytest.mark.parametrize(("second", "count"), [(0.9, 1), (0.01, 0)])
def test_a_few_second_opinions_decide(second, count):
    asked = []
    results = watched(pan(wall(140), sway(90)), Eye(logit=2), judge=lambda *_: asked.append(1) or second)
    assert len(findings(results)) == count and 1 < len(asked) <= 4


@pytest.mark.parametrize(("score", "asked"), [(0.3, 3), (0.0001, 2)])
def test_a_sure_second_opinion_is_asked_for_less_often(score, asked):
    results = watched(pan(wall(140), sway(55)), judge=lambda *_: score, every_frame=True)
    assert sum(len(each.opinions) for each in results) == asked


def test_a_live_picture_does_not_wait_for_the_second_opinion():
    answer, watch = threading.Event(), Watch(Eye(), 0.5)
    looks = Looker(watch.segment, watch.recall).at_all_that_matter(Source(pan(wall(140), sway(60))), 1)
    shown = []
    for result in follow_looks(looks, Tracker(), Watch(Eye(), 0.5, lambda *_: answer.wait() and 0.9), live=True):
        shown.append(bool(result.polyps))
        if result.frame == 20:
            answer.set()
    assert not any(shown[:21]) and shown[-1]


def test_the_thumbnail_is_a_sharp_frame():
    images = [each if n == 11 else cv2.blur(each, (7, 7)) for n, each in enumerate(pan(wall(140), sway(20)))]
    assert findings(watched(images))[0].best.frame == 11


def test_frames_that_nobody_could_judge_are_told_by_cause():
    (clear,), noise = pan(wall(140), [0]), np.random.default_rng(0).integers(14, 20, (SIDE, SIDE, 3), np.uint8)
    cases = [
        (clear, None),
        (clear // 4, None),
        (clear[..., [1, 0, 2]], None),
        (noise, "blank"),
        (np.full_like(clear, (0, 0, 200)), "blank"),
        (cv2.subtract(clear // 4, (30, 30, 30)) * 3 // 4, "dark"),
        (clear[..., [0, 0, 0]], "outside"),
        (cv2.blur(clear, (61, 61)), "featureless"),
    ]
    assert [why_unclear(Thumbnail.of(image.copy(), whole(image))) for image, _ in cases] == [
        cause for _, cause in cases
    ]
