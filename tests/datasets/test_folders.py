import unicodedata

import pytest
from builders import blob, blob_dataset, save

from polypseg.datasets.discovery import find_datasets, paired_samples
from polypseg.errors import PolypsegError, UsageError

IMAGE, MASK = blob(0)


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("images/{}.jpg", "masks/{}.png"),
        ("image/{}.JPG", "mask/{}_mask.png"),
        ("images_C3/{}.jpg", "masks_C3/{}_mask.jpg"),
        ("Original/{}.tif", "Ground Truth/{}.tiff"),
        ("train/polyps/{}.png", "train/masks/{}_Corrected.tif"),
        ("images/seq/{}.jpg", "masks/seq/{}.jpg.png"),
        ("images/é {}.jpg", unicodedata.normalize("NFD", "masks/É {}.png")),
        ("{}.tiff", "p{}.tiff"),
        ("{}.jpg", "{}_mask.png"),
        ("{}.jpg", "{}.png"),
        ("{}.jpg", "masks/{}.png"),
    ],
)
def test_layouts_pair_by_name(tmp_path, image, mask):
    expected = {(save(tmp_path / image.format(n), IMAGE), save(tmp_path / mask.format(n), MASK)) for n in (1, 2, 10)}
    for junk in (".DS_Store", "._1.jpg", "Thumbs.db"):
        ((tmp_path / image).parent / junk).write_bytes(b"junk")
    assert {(sample.image, sample.mask) for sample in paired_samples(find_datasets([tmp_path]))} == expected


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ("images/9.png", "9.png has no mask"),
        ("masks/9.png", "9.png has no image"),
        ("masks/1_mask.png", "Ambiguous.*1_mask"),
    ],
)
def test_orphans_and_ambiguous_pairs_are_named(tmp_path, extra, message):
    save(blob_dataset(tmp_path, 2) / extra, MASK)
    with pytest.raises(PolypsegError, match=message):
        paired_samples(find_datasets([tmp_path]))


def test_a_size_mismatch_names_both_files(tmp_path):
    save(blob_dataset(tmp_path, 1) / "masks/0.png", MASK[:10])
    with pytest.raises(PolypsegError, match=r"images.0.png is 80×64.*masks.0.png is 80×10"):
        paired_samples(find_datasets([tmp_path]))[0].load()


def test_a_folder_of_datasets_gives_each_its_name_and_split(tmp_path):
    for name in ("train", "validation", "test"):
        blob_dataset(tmp_path / name, 1)
    assert {each.name: each.samples[0].split for each in find_datasets([tmp_path])} == {
        name: name for name in ("train", "validation", "test")
    }


def test_split_folders_given_one_by_one_keep_their_split(tmp_path):
    names = ["train", "validation", "test"]
    assert [
        each.split for each in paired_samples(find_datasets([blob_dataset(tmp_path / name, 1) for name in names]))
    ] == names


def test_datasets_of_one_name_are_told_apart(tmp_path):
    folders = [blob_dataset(tmp_path / site / "data", 1) for site in "ab"]
    assert [each.name for each in find_datasets(folders)] == ["a/data", "b/data"]


def test_missing_masks_mean_polyp_free_only_when_declared(tmp_path):
    for folder in ("clean", "PolypFree/test"):
        save(tmp_path / folder / "seq1/a.png", IMAGE)
    with pytest.raises(PolypsegError, match="--polyp-free"):
        paired_samples(find_datasets([tmp_path / "clean"]))
    for sample in paired_samples(find_datasets([tmp_path / "PolypFree/test"], [tmp_path / "clean"])):
        assert sample.group.endswith("seq1")
        assert not sample.load()[1].any()


def test_an_empty_folder_is_a_wrong_call(tmp_path):
    with pytest.raises(UsageError, match="no images"):
        find_datasets([tmp_path])


def test_public_datasets_read_as_distributed(real_data):
    datasets = find_datasets([real_data / "as-distributed"])
    assert {each.name: len(each.samples) for each in datasets} == {"CVC-ClinicDB": 2, "CVC-ColonDB": 2, "PolypGen": 3}
    assert all(0 < sample.load()[1].mean() < 0.3 for sample in paired_samples(datasets))
