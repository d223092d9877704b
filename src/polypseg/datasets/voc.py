"""The text files beside the masks of Pascal VOC's layout, which is also CVAT's "Segmentation mask" export."""

from dataclasses import replace
from pathlib import Path

from polypseg.datasets.samples import Dataset
from polypseg.datasets.split_names import Split, split_called
from polypseg.errors import UsageError
from polypseg.files import read_text
from polypseg.media.masks import MaskValue


def with_voc_files(dataset: Dataset, folder: Path) -> Dataset:
    """The dataset with the classes and the splits that `folder` declares, if any."""
    splits: dict[str, Split] = {}
    for file in sorted((folder / "ImageSets/Segmentation").glob("*.txt"), key=lambda file: "test" in file.stem):
        if split := split_called(file.stem):
            splits |= dict.fromkeys((line.strip('" ') for line in read_text(file).splitlines()), split)
    samples = [
        replace(sample, split=splits.get(sample.name.rpartition(".")[0], sample.split)) for sample in dataset.samples
    ]
    return replace(dataset, samples=samples, classes=_classes(folder / "labelmap.txt"))


def _classes(path: Path) -> dict[str, MaskValue | None]:
    """Each line reads `name:red,green,blue::`. Without a colour, a class's value is its place in the file."""
    lines = read_text(path).splitlines() if path.is_file() else []
    fields = [line.split(":") for line in lines if line.strip() and not line.startswith("#")]
    try:
        return {
            name: tuple(map(int, colour.split(","))) if colour else place
            for place, (name, colour, *_) in enumerate(fields)
        }
    except ValueError:
        raise UsageError(f"{path} should have a line like polyp:255,0,0:: for each class.") from None
