from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from builders import blob, blob_dataset, save
from hypothesis import given
from hypothesis import strategies as st

from polypseg.datasets.discovery import find_datasets, paired_samples
from polypseg.datasets.samples import Sample
from polypseg.datasets.splits import choose_validation
from polypseg.errors import PolypsegError


def frames(groups):
    samples = [Sample("set", f"{n}.png", Path(f"{n}.png"), group=group) for n, group in enumerate(groups)]
    return samples, list(np.eye(256, dtype=np.float32)[: len(groups)])


@given(st.lists(st.sampled_from([*"abcdef", None]), max_size=60), st.floats(0.01, 0.5))
def test_no_group_is_on_both_sides_and_neither_side_is_empty(groups, share):
    groups = [*groups, "y", "z"]
    held = choose_validation(*frames(groups), share)
    assert 0 < len(held) < len(groups)
    assert not {groups[i] for i in held} & {group for i, group in enumerate(groups) if i not in held and group}


def test_duplicates_stay_together_without_any_group():
    samples, prints = frames([None] * 40)
    held = choose_validation(samples, prints[:20] * 2, 0.25)
    assert held and held == {(index + 20) % 40 for index in held}


def test_named_datasets_and_groups_are_held_out_whole():
    samples, prints = frames(["set/seq1", "set/seq1", "set/seq14", "p7", None])
    samples.append(Sample("C3", "0.png", Path("0.png")))
    assert choose_validation(samples, prints, 0, ["seq1", "P7", "C3"]) == {0, 1, 3, 5}
    with pytest.raises(PolypsegError, match="'C4', which is neither"):
        choose_validation(samples, prints, 0, ["C4"])


def test_polyp_free_frames_are_not_the_only_validation():
    samples, prints = frames([None] * 21)
    samples[20] = replace(samples[20], dataset="other", split="validation", mask=Path("mask.png"))
    held = choose_validation(samples, prints, 0.2, with_polyp=set(range(20)))
    assert len(held) == 5 and 20 in held
    assert choose_validation(samples, prints, 0.2, with_polyp=set(range(21))) == {20}


def test_one_group_cannot_be_split():
    with pytest.raises(PolypsegError, match="one group"):
        choose_validation(*frames("aaa"), 0.2)


def test_split_writes_a_seeded_list_and_never_replaces_one(cli, tmp_path):
    blob_dataset(tmp_path / "data", 20)
    for name, seed in (("a", 0), ("b", 0), ("c", 1)):
        cli("split", "data", "--out", f"{name}.csv", "--seed", seed)
    a, b, c = ((tmp_path / f"{name}.csv").read_text() for name in "abc")
    assert a == b != c
    assert Counter(s.split for s in paired_samples(find_datasets([tmp_path / "a.csv"]))) == {
        "train": 12,
        "validation": 4,
        "test": 4,
    }
    cli("split", "data", "--out", "a.csv", status=2)


def test_a_published_table_picks_frames_by_source(cli, tmp_path):
    blob_dataset(tmp_path / "mixed", 2)
    blob_dataset(tmp_path / "ColonDB", 2)
    save(tmp_path / "mixed/images/0.png", blob(9)[0])
    (tmp_path / "t.csv").write_text("source,frame,split\nClinicDB,0,train\nColonDB,0,val\nColonDB,1,test\n")
    cli("split", "mixed", "ColonDB", "--table", "t.csv", "--out", "a.csv")
    assert {s.name: s.split for s in paired_samples(find_datasets([tmp_path / "a.csv"]))} == {
        "mixed/images/0.png": "train",
        "ColonDB/images/0.png": "validation",
        "ColonDB/images/1.png": "test",
    }
