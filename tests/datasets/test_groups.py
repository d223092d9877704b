import pytest
from builders import blob, save

from polypseg.datasets.discovery import find_datasets, paired_samples
from polypseg.errors import PolypsegError

FRAMES = ("v1/0.jpg", "v1/é 1.jpg", "v2/0.jpg", "v2/2.b.jpg")


def groups(folder, rows, extra_rows=False):
    for name in FRAMES:
        save(folder / "data" / name, blob(0)[0])
    (folder / "groups.csv").write_text("Frame,Patient ID\n" + "\n".join(rows), encoding="utf-8")
    datasets = find_datasets([], [folder / "data"], folder / "groups.csv", extra_rows=extra_rows)
    return [sample.group for sample in paired_samples(datasets)]


@pytest.mark.parametrize(
    "rows",
    [
        ["v1/0.jpg,p 1", "v1/é 1.jpg,p 1", "v2/0.jpg,p2", "v2/2.b.jpg,p2"],
        ["V1\\0.JPG,P 1", "É 1.png,p  1", "D:\\study\\v2\\0,p2", "2.b,P2"],
        ["v1/0.jpg,p 1.", "v1/é 1.jpg,P-01", "v2/0.jpg,\uff502", "v2/2.b.jpg,P_2\x00"],
        ["data/v1/0,p 1", "images/2.b.jpg,p2"],
    ],
)
def test_rows_match_however_they_are_typed(tmp_path, rows):
    assert groups(tmp_path, rows) == ["p 1", "p 1", "p2", "p2"]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("9.jpg,p1", r"match no frame: line 3 \(9.jpg\)"),
        ("0.jpg,p1", "line 3: 0.jpg could be any of data/v1/0.jpg, data/v2/0.jpg"),
        ("v2/0.jpg,", "line 3.*no group"),
        ("V1/0,p2", "line 3.*group p1 as well"),
    ],
)
def test_a_row_that_cannot_be_followed_is_named(tmp_path, row, message):
    with pytest.raises(PolypsegError, match=message):
        groups(tmp_path, ["v1/0.jpg,p1", row])


def test_a_table_may_be_declared_to_list_other_data_too(tmp_path):
    assert groups(tmp_path, ["v1/0.jpg,p1", "9.jpg,p3"], extra_rows=True) == ["p1", "p1", "data/v2", "data/v2"]
