"""Which stretches of a recording need a look at every frame."""

from polypseg.tracking.looks import Look
from polypseg.tracking.tracker import CARRY_SECONDS, Tracker

# Above this, evidence grows so fast that waiting for key frames would delay a finding.
_STRONG_SCORE = 0.45


def needs_frames_before(key: Look, tracker: Tracker) -> bool:
    """Whether a finding shows, or is about to, between the tracker's last look and `key`.

    Most regions are faint, or were overruled by the second opinion. Those gather their evidence on key frames alone.
    """
    for track in tracker.tracks:
        is_recent = tracker.time - track.time <= CARRY_SECONDS
        if is_recent and (track.credible or track.evidence.weighed(track.polyp.score) >= _STRONG_SCORE):
            return True
    for region in key.result.regions:
        near = [track for track in tracker.tracks if track.cost(region.box, key.result.view) <= 1]
        if max((track.evidence.weighed(region.score) for track in near), default=region.score) >= _STRONG_SCORE:
            return True
    return False
