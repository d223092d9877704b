import pytest
from builders import blob_dataset

from polypseg.datasets.discovery import find_datasets, paired_samples
from polypseg.datasets.listing import write_listing
from polypseg.errors import PolypsegError

PLAIN = "image,mask,group,split\nimages/0.png,masks/0.png,anna,train\nimages/1.png,,=bert,validation\n"


def read(folder, text):
    (blob_dataset(folder, 2) / "list.csv").write_bytes(text.encode() if isinstance(text, str) else text)
    return paired_samples(find_datasets([folder / "list.csv"]))


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        "\ufeff" + PLAIN.replace("\n", "\r\n"),
        PLAIN.replace(",", ";"),
        PLAIN.replace(",", "\t"),
        PLAIN.replace(",", " , "),
        PLAIN.replace("/", "\\"),
        "Unit 3 frames,,,\n\n" + PLAIN + ",,,\n",
        PLAIN.replace("image,mask,group", "Image,Mask,Patient ID").replace("validation", "Val"),
    ],
)
def test_a_list_reads_the_same_however_it_was_saved(tmp_path, text):
    assert [(s.image, s.mask, s.group, s.split) for s in read(tmp_path, text)] == [
        (tmp_path / "images/0.png", tmp_path / "masks/0.png", "anna", "train"),
        (tmp_path / "images/1.png", None, "=bert", "validation"),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PLAIN.replace("masks/0", "masks/7"), "line 2: there is no mask"),
        (PLAIN.replace("train", "holdout"), "line 2.*holdout"),
        (PLAIN.replace("images/1", "images/0"), "line 3.*twice"),
        (PLAIN.replace("mask,", "label,"), "columns image and mask"),
        (PLAIN + "images/2.png", "line 4"),
        (PLAIN.encode("utf-16"), "UTF-8"),
    ],
)
def test_faults_name_their_line(tmp_path, text, message):
    with pytest.raises(PolypsegError, match=message):
        read(tmp_path, text)


def test_a_written_list_reads_back_and_holds_no_formula(tmp_path):
    samples = read(tmp_path, PLAIN)
    write_listing(tmp_path / "list.csv", samples)
    assert ",'=bert," in (tmp_path / "list.csv").read_text()
    assert paired_samples(find_datasets([tmp_path / "list.csv"])) == samples
