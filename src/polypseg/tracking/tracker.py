"""Following regions from frame to frame with the tissue's motion, from past frames only."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import NamedTuple

import numpy as np

from polypseg.inference.polyp import Polyp, polyp_within
from polypseg.media.framing import Box
from polypseg.tracking.evidence import Evidence
from polypseg.tracking.looks import Look, clearness
from polypseg.tracking.motion import STILL, Motion, moved, moved_box
from polypseg.tracking.thumbnail import Thumbnail

# A track is a candidate once it has this share of a finding's evidence, against this lenient minimum score.
_CANDIDATE_SHARE, LENIENT_SCORE = 0.6, 0.15
# How long a track outlives its last region: a candidate, and any other.
_DROPOUT_SECONDS, _FLICKER_SECONDS = 1.0, 0.15
CARRY_SECONDS = 0.5
_MOST_GROWTH = 4.0
_MOST_REGIONS = 10
# A box is glare if it is this white, or if it is somewhat white and has slid over the tissue by this share of its size.
_ALL_GLARE, _SOME_GLARE, _MOST_SLIP = 0.45, 0.12, 0.15
_STILL_THERE = 0.6
_USUAL_STEP = 0.04
# A polyp's looks change as the scope moves, so a sighting loses half its merit in this time.
_PORTRAIT_SECONDS = 2.0


class Portrait(NamedTuple):
    """A sighting to know a polyp by. Its last one is no good for that, being blurred or cut by the view's edge."""

    thumbnail: Thumbnail
    box: Box
    time: float
    merit: float

    def markings(self, degrees: float = 0.0) -> np.ndarray:
        return self.thumbnail.markings(self.box, degrees)


@dataclass(eq=False)
class Track:
    """`polyp`, `box`, `time`, `thumbnail` and `clearness` are those of its last sighting; `box` spans all its pieces.

    `since` is the tissue's motion from then on. `travel` is the length of that path in pixels, and infinite once the
    motion was unknown. `slip` is how far the regions have slid over the tissue. `number` is that of its finding.
    A `credible` track would be a finding at the lenient minimum score.
    """

    polyp: Polyp
    box: Box
    time: float
    thumbnail: Thumbnail
    first_time: float
    portrait: Portrait
    clearness: float = 0.0
    since: np.ndarray = field(default_factory=lambda: STILL)
    travel: float = 0.0
    slip: np.ndarray = field(default_factory=lambda: np.zeros(2))
    evidence: Evidence = field(default_factory=Evidence)
    candidate: bool = False
    credible: bool = False
    number: int | None = None

    @property
    def expected(self) -> Box:
        return moved_box(self.box, self.since)

    def follow(self, motion: Motion) -> None:
        before = self.expected
        self.since = motion.around(before) @ self.since
        self.travel += math.dist(before.centre, self.expected.centre) if motion.known else math.inf

    def cost(self, box: Box, view: Box) -> float:
        """How poorly `box` continues this track; above 1 it does not."""
        expected = self.expected
        doubt = min(0.03 * view.diagonal + 0.2 * self.travel, 0.15 * view.diagonal)
        reach = max(expected.diagonal, box.diagonal) / 2 + doubt
        growth = abs(math.log(expected.diagonal / box.diagonal, _MOST_GROWTH))
        return math.dist(expected.centre, box.centre) / reach + 0.4 * growth

    def see(self, pieces: list[Polyp], look: Look) -> None:
        box = reduce(Box.joined, (piece.box for piece in pieces))
        if math.isfinite(self.travel):
            self.slip = 0.95 * self.slip + np.subtract(box.centre, self.expected.centre)
        self.polyp, self.box, self.time, self.thumbnail = pieces[0], box, look.time, look.thumbnail
        self.since, self.travel = STILL, 0.0
        self.clearness = clearness(look, pieces[0])
        if self.clearness >= self.portrait.merit * 0.5 ** ((look.time - self.portrait.time) / _PORTRAIT_SECONDS):
            self.portrait = Portrait(look.thumbnail, box, look.time, self.clearness)

    def is_glare(self) -> bool:
        """Glare moves with the light, and so slides over the tissue."""
        white = self.thumbnail.glare_share(self.box)
        return white > _ALL_GLARE or (white > _SOME_GLARE and math.hypot(*self.slip) > _MOST_SLIP * self.box.diagonal)

    def carried(self, look: Look) -> Polyp | None:
        """The last outline, moved along, for a short dropout in which the place still looks as it did."""
        expected, view = self.expected, look.result.view
        if look.time - self.time > CARRY_SECONDS or not view.holds(expected.centre):
            return None
        degrees = math.degrees(math.atan2(self.since[1, 0], self.since[0, 0]))
        if self.thumbnail.patch(self.box) @ look.thumbnail.patch(expected, degrees) < _STILL_THERE:
            return None
        return polyp_within(moved(np.array(self.polyp.outline), self.since), view, self.polyp.score)


class Tracker:
    """`tracks` are those that may go on. No minimum score has a say here, so stored regions can be judged anew."""

    def __init__(self) -> None:
        self.tracks: list[Track] = []
        self.time = -math.inf

    def update(self, look: Look) -> list[tuple[Polyp, Track]]:
        """The look's best regions with their tracks, then candidates' carried outlines. Move the tracks first."""
        seconds = look.time - self.time if math.isfinite(self.time) else _USUAL_STEP
        self.time = look.time
        self.tracks = [
            track
            for track in self.tracks
            if look.time - seconds - track.time < (_DROPOUT_SECONDS if track.candidate else _FLICKER_SECONDS)
        ]
        regions = look.result.regions[:_MOST_REGIONS]
        owners = self._owners(regions, look.result.view)
        for index, region in enumerate(regions):
            if index not in owners:
                portrait = Portrait(look.thumbnail, region.box, look.time, 0.0)
                owners[index] = Track(region, region.box, look.time, look.thumbnail, look.time, portrait)
                self.tracks.append(owners[index])

        outlines = [(region, owners[index]) for index, region in enumerate(regions)]
        for track in self.tracks:
            if pieces := [region for region, owner in outlines if owner is track]:
                track.see(pieces, look)
            elif track.candidate and (carried := track.carried(look)):
                outlines.append((carried, track))
            # A frame that was passed over gave no evidence, so a track's first frame stands for no more than itself.
            step = min(seconds, _USUAL_STEP) if track.first_time == look.time else seconds
            track.evidence.add(look.time, step, pieces[0].score if pieces and not track.is_glare() else None)
            track.candidate = track.candidate or track.evidence.is_enough(LENIENT_SCORE, _CANDIDATE_SHARE)
        return outlines

    def _owners(self, regions: Sequence[Polyp], view: Box) -> dict[int, Track]:
        # Candidates choose first, and those just seen before the others, so that no stray or stale track takes a polyp.
        latest = max((track.time for track in self.tracks), default=0)
        pairs = sorted(
            (not track.candidate, latest - track.time > _FLICKER_SECONDS, cost, place, index)
            for place, track in enumerate(self.tracks)
            for index, region in enumerate(regions)
            if (cost := track.cost(region.box, view)) <= 1
        )
        owners: dict[int, Track] = {}
        for *_, place, index in pairs:
            if index not in owners and self.tracks[place] not in owners.values():
                owners[index] = self.tracks[place]
        for track in self.tracks:
            if track.candidate and track.time == latest and track not in owners.values():
                _claim_merged_region(track, regions, owners)
        pieces = {
            index: track
            for index, region in enumerate(regions)
            for track in owners.values()
            if index not in owners and track.expected.holds(region.box.centre)  # one polyp, outlined in parts
        }
        return owners | pieces


def _claim_merged_region(track: Track, regions: Sequence[Polyp], owners: dict[int, Track]) -> None:
    """Where two outlines have run together, the surer goes on, or a fold beside a polyp could take it over."""
    for index, owner in owners.items():
        if regions[index].box.holds(track.expected.centre) and track.polyp.score > owner.polyp.score:
            owners[index] = track
            return
