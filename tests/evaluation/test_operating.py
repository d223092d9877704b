import base64
import json
import re
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
from builders import save

from polypseg.evaluation.operating import operating_curve, region_fields, reliability
from polypseg.inference.outline_settings import OutlineSettings
from polypseg.inference.regions import find_regions, sigmoid
from polypseg.media.framing import Box


def test_a_sure_outline_in_the_wrong_place_does_not_make_a_hit():
    logits, truth = np.full((20, 20), -5, np.float32), np.zeros((20, 20), bool)
    logits[2:6, 2:6], logits[10:15, 10:15], truth[10:16, 10:16] = 4, 1, True
    regions = find_regions(logits, Box(0, 0, 20, 20), OutlineSettings())
    sure, faint = sigmoid(np.array([4.0, 1.0]))
    rows = [{"has_polyp": each.any(), **region_fields(regions, each)} for each in (truth, truth & False)]
    assert [row["critical_score"] for row in rows] == pytest.approx([faint, sure], abs=1e-4)
    points = {point["min_score"]: (point["hit_rate"], point["false_alarm_rate"]) for point in operating_curve(rows)}
    assert (points[0.72], points[0.74]) == ((1, 1), (0, 1))
    assert [(each["outlines"], each["on_polyp"]) for each in reliability(rows)] == [(2, 0.5), (2, 0)]


@pytest.mark.parametrize("least", [0, 0.98])
def test_the_curve_passes_through_what_predict_writes(cli, tmp_path, scenes, least):
    image, truth = scenes[0]
    for blur in (1, 15, 31, 61):
        for kind, mask in (("polyp", truth), ("clean", truth & False)):
            save(tmp_path / f"data/images/{kind}{blur}.png", cv2.blur(image, (blur, blur)))
            save(tmp_path / f"data/masks/{kind}{blur}.png", mask)
    cli("evaluate", "data", "--model", "fast", "--min-score", least, "--json", "r.json", "--report", "r.html")
    scores = json.loads((tmp_path / "r.json").read_text())
    rates = {key: scores["datasets"]["data"][key] for key in ("hit_rate", "false_alarm_rate")}
    assert {"min_score": least, **rates} in scores["operating_curve"]
    plot = base64.b64decode(re.search(r"svg\+xml;base64,([^\"]+)", (tmp_path / "r.html").read_text())[1])
    assert f"minimum score {least}" in "".join(ElementTree.fromstring(plot).itertext())
