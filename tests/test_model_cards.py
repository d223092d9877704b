import json
import runpy
from pathlib import Path

import pytest

import polypseg
from benchmarks.common import CLEAN_SETS, TEST_SETS
from polypseg.model_info import SHIPPED

DOCS = Path(__file__).parents[1] / "docs"


def stored(name):
    return json.loads((DOCS / f"scores/{name}.json").read_text())


@pytest.mark.parametrize("model", SHIPPED)
def test_a_card_shows_the_scores_of_the_shipped_weights(model):
    filled_card = runpy.run_path(DOCS / "scores/make_tables.py")["filled_card"]
    assert filled_card(model) == (DOCS / f"models/{model}.md").read_text("utf-8")
    digests = {stored(f"{model}-{part}")["model_sha256"] for part in ("test", "held-out")}
    assert digests == {polypseg.Segmenter(model, device="cpu").digest}


def test_the_papers_results_are_those_of_the_score_files():
    filled_methods = runpy.run_path(DOCS / "scores/make_tables.py")["filled_methods"]
    assert filled_methods() == (DOCS / "methods.md").read_text("utf-8")


@pytest.mark.parametrize("model", SHIPPED)
def test_a_shipped_model_gives_its_cards_figures(model, real_data):
    data, clean = ([real_data / name for name in names] for names in (TEST_SETS, CLEAN_SETS))
    scores = polypseg.evaluate(data, model, polyp_free=clean, device="cpu")
    for name, card in stored(f"{model}-test")["datasets"].items():
        # Processors round differently, which can tip a frame or two.
        for figure in ("dice", "hit_rate", "false_alarm_rate"):
            found = getattr(scores.datasets[name], figure)
            assert found == pytest.approx(card[figure], abs=2 / card["images"]), (name, figure)


@pytest.mark.parametrize("model", SHIPPED)
def test_a_shipped_model_knows_the_hospitals_that_it_trained_on(model, real_data):
    scores = polypseg.evaluate([real_data / "PolypGen/C1", real_data / "PolypGen/C3"], model, device="cpu")
    trained, left_out = scores.datasets["C1"], scores.datasets["C3"]
    assert trained.seen > 0.95 * trained.images and left_out.seen == 0
