"""Scoring a folder of saved maps, against PySODMetrics. polypseg also computes its boundary metrics and intervals."""

import sys

import cv2

from benchmarks.common import DATA, PROGRAM, run, write_dataset

PEER = """
import sys, pathlib, cv2, py_sod_metrics as sod
kinds = sod.DICEHandler, sod.IOUHandler, sod.SensitivityHandler, sod.PrecisionHandler, sod.SpecificityHandler
ratios = sod.FmeasureV2({kind.__name__: kind(True, False) for kind in kinds})
metrics = ratios, sod.MAE(), sod.Smeasure(), sod.Emeasure(), sod.WeightedFmeasure()
for mask in pathlib.Path(sys.argv[1], "masks").iterdir():
    guess, truth = cv2.imread(f"{sys.argv[2]}/{mask.stem}.png", 0), cv2.imread(str(mask), 0)
    for metric in metrics:
        metric.step(guess, truth)
print([metric.get_results() for metric in metrics])
"""


def measure(scratch):
    if DATA:
        data, maps = DATA / "TestDataset/CVC-ColonDB", DATA / "published-maps/CVC-ColonDB"
    else:
        data, maps = write_dataset(scratch / "data", 380, (574, 500)), scratch / "maps"
        maps.mkdir()
        for mask in (data / "masks").iterdir():
            cv2.imwrite(str(maps / mask.name), cv2.blur(cv2.imread(str(mask), 0), (25, 25)))
    ours, _ = run(*PROGRAM, "evaluate", data, "--predictions", maps, "--protocol", "pranet")
    yield "evaluate, 380 maps", ours, "PySODMetrics", run(sys.executable, "-c", PEER, data, maps)[0], "s"
