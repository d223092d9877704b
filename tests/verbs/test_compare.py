import json
import shutil
import subprocess

import numpy as np
import pytest
from builders import blob_dataset
from PIL import Image
from scipy.stats import ttest_rel

import polypseg
from polypseg.evaluation.comparison import holm

AWKWARD = "*[x]_50% & <b>"


def shifted(pixels):
    return lambda image: np.roll(image[..., 1] > 200, pixels + int(image[0, 0, 0]) % 3, axis=0)


@pytest.fixture
def runs(tmp_path):
    for name, first in (("A", 0), ("B", 20)):
        blob_dataset(tmp_path / "data" / name, 20, first)
    models = {"base": shifted(4), "twin": shifted(4), AWKWARD: shifted(0)}
    return {name: polypseg.evaluate(tmp_path / "data", model) for name, model in models.items()}


def test_holm_steps_down():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])


def test_one_comparison_is_a_paired_t_test(tmp_path):
    data = blob_dataset(tmp_path / "data", 30)
    models = shifted(1), lambda image: np.roll(image[..., 1] > 200, 1 + int(image[0, 0, 2]) % 4, axis=0)
    first, second = (polypseg.evaluate(data, model) for model in models)
    expected = ttest_rel(*([row["dice"] for row in each.image_rows()] for each in (first, second))).pvalue
    assert 0.001 < polypseg.compare({"a": first, "b": second}).rows()[1]["p"] == pytest.approx(expected, rel=0.25)


def test_the_papers_table_marks_the_best_the_significant_and_the_quoted(runs):
    comparison = polypseg.compare(runs, quoted={"Theirs": {"protocol": "pranet", "A": 0.999}})
    header, _, base, twin, best, quoted, _, notes = comparison.table("markdown").splitlines()
    assert header == "| Method | A | B | Mean |" and "*" not in base + twin
    assert best.count(r"\***") == 3 and "6 comparisons" in notes
    assert quoted == "| Theirs (quoted, pranet protocol) | 0.999 | - | - |"
    assert "**" in polypseg.compare(runs, metric="hd95").table("markdown").splitlines()[4]
    assert "&lt;b&gt;" in comparison._repr_html_()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles(tmp_path, runs):
    table = polypseg.compare(runs).table("latex")
    (tmp_path / "t.tex").write_text(rf"\documentclass{{article}}\begin{{document}}{table}\end{{document}}")
    subprocess.run(["pdflatex", "-halt-on-error", "t.tex"], cwd=tmp_path, check=True)


def test_the_command_line_gives_pythons_figures_table_and_picture(cli, tmp_path, runs):
    for name in ("base", "twin"):
        runs[name].save(tmp_path / f"{name}.json")
    (tmp_path / "quoted.csv").write_text("Table 2\nMethod;Protocol;a;b;ETIS\nTheirs;pranet;0,5;0,7;0,1\n")
    words = ("compare", "base.json", "twin.json", "--quoted", "quoted.csv")
    shown = cli(*words, "--picture", "cases.png", "--data", "data", "--case", "A/3.png", "--case", "21.png").out
    comparison = polypseg.compare("base.json", "twin.json", quoted="quoted.csv")
    assert shown == comparison.table() + "\n" and "0.500  0.700  0.600" in shown
    picture = np.asarray(comparison.picture("data", ["3.png", "B/21.png"]))
    assert np.array_equal(picture, Image.open(tmp_path / "cases.png"))
    label, *others = np.split((picture == (40, 255, 200)).all(axis=2), 3, axis=1)
    assert not label.any() and all(each.any() for each in others)

    (tmp_path / "quoted.csv").write_text("method,protocol,A\nTheirs,pranet,89.8\n")
    assert "line 2" in cli(*words, status=2).err
    cli("evaluate", "data/A", "--model", "fast", "--json", "shell.json")
    polypseg.evaluate("data/A", "fast").save("python.json")
    assert json.loads((tmp_path / "shell.json").read_text()) == json.loads((tmp_path / "python.json").read_text())
    assert cli("--version").out == f"polypseg {polypseg.__version__}\n"
