"""Fills the tables of the model cards and of methods.md from the score files beside this script. Run it as it is.

The files are those of `polypseg evaluate --json`. Their rows for single frames are dropped here, to keep them small.
"""

import json
import math
import re
from pathlib import Path
from statistics import fmean

from polypseg.evaluation.scores import Scores
from polypseg.model_info import SHIPPED
from polypseg.reports.scores import operating_plot
from polypseg.tables import render

SCORES = Path(__file__).parent
CARDS = SCORES.parent / "models"
METHODS = SCORES.parent / "methods.md"
SOURCES = {
    "C3": "PolypGen C3",
    "validation": "BKAI/validation",
    "PolypFree/test": "PolypGen sequences",
    "Colitis/test": "Colitis",
    "Instruments/test": "Instruments",
    "Lumen/test": "Lumen, with stool and blur",
    "Children/test": "Children, in close-up",
}
# Method, data, protocol, published Dice, score file, images seen.
PAPER_RUNS = [
    (
        "NAF_UCANet, here with ResNet-50",
        "The standard 1,450 frames; mean of four test sets",
        "pranet",
        0.884,
        "naf_ucanet_cpu",
        "53,656 of 362,500",
    ),
    ("NAF_UCANet, ResNet-50 on a GPU", "The same", "pranet", "", "naf_ucanet_resnet50", "301,472 of 362,500"),
    ("DCRNet", "EndoScene", "dcrnet", 0.854, "dcrnet", "All 82,050"),
    ("DCRNet, with the frozen memory", "EndoScene", "dcrnet", "", "dcrnet-frozen", "The same run"),
    ("DCRNet", "Kvasir-SEG", "dcrnet", 0.901, None, ""),
    ("DCRNet", "PICCOLO", "dcrnet", 0.851, None, ""),
]


def read(name):
    return json.loads((SCORES / f"{name}.json").read_text())


def polyp_table(scores):
    rows = [["Frames with a polyp", "Frames", "Dice", "95% interval", "IoU", "Polyp hit", "Small polyps hit"]]
    datasets = {name: each for name, each in scores["datasets"].items() if each["with_polyp"]}
    for name, each in datasets.items():
        interval = "{:.3f} to {:.3f}".format(*each["intervals"]["dice"])
        rows.append([SOURCES.get(name, name), each["with_polyp"], each["dice"], interval, each["iou"], *hits([each])])
    if len(datasets) == 1:
        return rows
    every = datasets.values()
    dice, iou = (fmean(each[figure] for each in every) for figure in ("dice", "iou"))
    frames = sum(each["with_polyp"] for each in every)
    return [*rows, ["Mean; hits over all frames", frames, dice, "", iou, *hits(every)]]


def hits(datasets):
    small = [each["recall_by_size"]["small"] for each in datasets]
    frames = fmean([each["hit_rate"] for each in datasets], [each["with_polyp"] for each in datasets])
    polyps = fmean([each["recall"] or 0 for each in small], [each["polyps"] for each in small])
    return f"{frames:.1%}", f"{polyps:.1%}"


def clean_table(scores):
    rows = [["Polyp-free frames", "Frames", "With an outline", "95% interval"]]
    datasets = {name: each for name, each in scores["datasets"].items() if not each["with_polyp"]}
    for name, each in datasets.items():
        interval = "{:.0%} to {:.0%}".format(*each["intervals"]["false_alarm_rate"])
        rows.append([SOURCES[name], each["polyp_free"], f"{each['false_alarm_rate']:.1%}", interval])
    return [*rows, ["Mean", "", f"{fmean(each['false_alarm_rate'] for each in datasets.values()):.1%}", ""]]


def reliability_table(scores):
    bins = scores["reliability"]
    return [
        ["Mean score", *(f"{each['score']:.2f}" for each in bins)],
        ["Share on a polyp", *(f"{each['on_polyp']:.2f}" for each in bins)],
        ["Regions", *(each["outlines"] for each in bins)],
    ]


def mean_dice(scores):
    """Over the datasets, with its interval. Their errors are taken as independent, so they add in squares."""
    every = scores["datasets"].values()
    dice = fmean(each["dice"] for each in every)
    below, above = (
        math.hypot(*(each["intervals"]["dice"][end] - each["dice"] for each in every)) / len(every) for end in (0, 1)
    )
    return f"{dice:.3f} ({dice - below:.3f} to {dice + above:.3f})"


def papers_table():
    rows = [["Method", "Data", "Protocol", "Published Dice", "polypseg", "Images seen, of the paper's"]]
    return rows + [[*about, mean_dice(read(name)) if name else "Not run", seen] for *about, name, seen in PAPER_RUNS]


def curve(scores):
    return operating_plot(
        Scores("", "", {}, {}, min_score=scores["min_score"], operating_curve=scores["operating_curve"])
    )


def filled_card(model):
    test = read(f"{model}-test")
    tables = {
        "test": polyp_table(test),
        "clean": clean_table(test),
        "held-out": polyp_table(read(f"{model}-held-out")),
        "reliability": reliability_table(test),
    }
    return filled(CARDS / f"{model}.md", tables)


def filled_methods():
    return filled(METHODS, {"results": papers_table(), "naf": polyp_table(read("naf_ucanet_cpu"))})


def filled(page, tables):
    def fill(match):
        return f"<!-- {match[1]} -->\n\n{render(tables[match[1]], 'markdown')}\n\n<!-- end -->"

    return re.sub(r"<!-- (\S+) -->.*?<!-- end -->", fill, page.read_text("utf-8"), flags=re.S)


def main():
    for path in SCORES.glob("*.json"):
        scores = read(path.stem)
        for dataset in scores["datasets"].values():
            dataset["rows"] = []
        path.write_text(json.dumps(scores) + "\n")
    for model in SHIPPED:
        (CARDS / f"{model}.md").write_text(filled_card(model), "utf-8")
        (CARDS / f"{model}-curve.svg").write_text(curve(read(f"{model}-test")))
    METHODS.write_text(filled_methods(), "utf-8")


if __name__ == "__main__":
    main()
