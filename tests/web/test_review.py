import json
import shutil

import cv2
import numpy as np
import pytest
from builders import blob, drifting, read_table, save, write_video
from fastapi.testclient import TestClient
from pages import fits_a_phone, opened, running
from PIL import Image
from playwright.sync_api import expect

from polypseg.cli.main import main
from polypseg.datasets.discovery import find_datasets, paired_samples
from polypseg.results.reviewed_data import with_reviews
from polypseg.web.review_app import create_review_app
from polypseg.web.settings import Settings

MODEL = ("--model", "builders:green_discs")


def scene(seed, *places, size=(120, 160)):
    image, _ = blob(seed, size)
    image[..., 1] = image[..., 0] // 3
    for place in places:
        cv2.circle(image, place, 15, (150, 230, 90), cv2.FILLED)
    return image


@pytest.fixture(scope="module")
def predicted(tmp_path_factory):
    """Two findings in one recording and one in another, an image with a polyp and one without."""
    root, polyp = tmp_path_factory.mktemp("study"), drifting(scene(0, (80, 60)), 8)
    write_video(root / "in/p1/exam.mp4", polyp + drifting(scene(1), 70) + polyp, rate=10)
    write_video(root / "in/p2/exam.mp4", drifting(scene(2), 5) + drifting(scene(2, (60, 60)), 15), rate=10)
    save(root / "in/a.png", scene(3, (100, 100), size=(480, 600)))
    save(root / "in/b.png", scene(4))
    with pytest.raises(SystemExit) as stop:
        main(["predict", str(root / "in"), *MODEL, "--out", str(root / "out")])
    assert not stop.value.code
    return root


@pytest.fixture
def out(predicted, tmp_path):
    return shutil.copytree(predicted / "out", tmp_path / "out")


class Desk:
    """The server's routes, called as the page calls them."""

    def __init__(self, out):
        self.client = TestClient(create_review_app(Settings(), out), base_url="http://localhost")

    def items(self):
        return self.client.get("/api/review").json()["items"]

    def decide(self, item, action, value=""):
        last_seen = max((each["id"] for each in item["decisions"]), default=0)
        body = {"item": item["id"], "action": action, "value": value, "last_seen": last_seen}
        return self.client.post("/api/decisions", json=body)


@pytest.fixture
def desk(out):
    desk = Desk(out)
    with desk.client:
        yield desk


def statuses(out):
    return [row["status"] for name in ("findings", "images") for row in read_table(out / f"{name}.csv")]


def labels(out):
    return paired_samples(find_datasets(with_reviews([out])))


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def test_from_predict_through_review_and_correction_to_a_fine_tuned_model(browser, out, cli):
    with running("review", out) as server, opened(browser, server.address) as page:
        expect(page.locator("#title")).to_have_text("p1/exam.mp4 #1")
        expect(page.locator("#clip")).not_to_have_js_property("videoWidth", 0)
        press(page, "o")
        assert page.locator("#clip").get_attribute("src").endswith("plain_clip")
        press(page, "k", "n")
        page.keyboard.type("=same, kr")
        press(page, "Enter", "m", "Enter")
        expect(page.locator("#facts")).to_contain_text("merged with #1")
        press(page, "ArrowRight", "k", "u")
        expect(page.locator("#title")).to_have_text("p2/exam.mp4 #1")
        expect(page.locator("#status")).to_have_text("unreviewed")
        press(page, "r", "c")

        expect(page.locator("#editor")).to_be_visible()
        press(page, "x", "Space", *["ArrowRight"] * 10, "Space", "e", "Space", "Space", "s")
        expect(page.locator("#history")).to_contain_text("Outline corrected")
        press(page, "ArrowRight", "k")

        page.select_option("#recording", label="p1/exam.mp4")
        page.get_by_role("button", name="Draw a missed polyp").click()
        page.locator("#frame").fill("40")
        expect(page.locator("#editor-title")).to_contain_text("0:04.0")
        page.locator("#easel").click()
        assert fits_a_phone(page)
        page.locator("#save-outline").click()
        expect(page.locator("#done")).to_have_text("6 of 6 reviewed")
        assert fits_a_phone(page)

    findings = read_table(out / "findings.csv")
    assert statuses(out) == ["kept", "kept", "rejected", "kept", "kept"], findings
    assert "=same, kr" in findings[0]["note"]
    corrected = np.array(Image.open(next(each.mask for each in labels(out) if each.image.name == "a.png"))) > 0
    assert corrected[240, 300:380].all() and not corrected[240, 415:].any() and not corrected[:200].any()

    cli("train", "finetune", "--from", "fast", "--data", out, "--out", "run", "--set", "epochs=1")
    assert "Dice" in cli("evaluate", out, "--model", "run").out
    assert json.loads((out.parent / "run/run.json").read_text())["frames"]


def test_a_key_pressed_as_a_dialog_closes_goes_to_the_page(browser, out):
    # In one task, so that the browser has not yet moved the focus out of the dialog.
    close_and_press = """(dialog, key) => {
        dialog.close();
        document.activeElement.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true, cancelable: true }));
    }"""
    with running("review", out) as server, opened(browser, server.address) as page:
        expect(page.locator("#title")).to_have_text("p1/exam.mp4 #1")
        press(page, "c")
        expect(page.locator("#easel")).to_be_focused()
        page.locator("#editor").evaluate(close_and_press, "ArrowRight")
        assert page.locator("#title").text_content() == "p1/exam.mp4 #2"

        press(page, "n", "a")
        page.locator("#note-dialog").evaluate(close_and_press, "Enter")
        press(page, "k")
        expect(page.locator("#done")).to_have_text("1 of 5 reviewed")
    assert read_table(out / "findings.csv")[1]["note"] == ""


def test_what_the_page_showed_as_saved_survives_a_kill_and_the_rest_is_told(browser, out):
    with running("review", out) as server, opened(browser, server.address) as page:
        page.locator("#keep").dblclick()
        press(page, "r")
        expect(page.locator("#done")).to_have_text("2 of 5 reviewed")
        expect(page.locator("#saved")).to_have_text("Saved")
        server.kill()
        server.wait()
        press(page, "k")
        expect(page.locator("#errors")).to_contain_text("Not saved for p2/exam.mp4 #1")
        expect(page.locator("#title")).to_have_text("p2/exam.mp4 #1")
    with running("review", out) as server, opened(browser, server.address) as page:
        expect(page.locator("#title")).to_have_text("p2/exam.mp4 #1")
    assert statuses(out) == ["kept", "rejected", *["unreviewed"] * 3]


def test_a_second_tab_cannot_overrule_what_it_has_not_seen(desk):
    stale = desk.items()[0]
    assert desk.decide(stale, "status", "kept").status_code == 200
    assert desk.decide(stale, "status", "rejected").status_code == 409
    assert desk.decide(desk.items()[0], "status", "rejected").status_code == 200


def test_decisions_outlast_another_run_and_show_where_their_finding_changed(desk, out, predicted, cli):
    again = ("predict", predicted / "in", *MODEL, "--out", out)
    desk.decide(desk.items()[0], "status", "kept")
    cli(*again)
    assert statuses(out)[0] == desk.items()[0]["status"] == "kept"

    cli(*again, "--min-score", "1")
    (changed,) = [item for item in desk.items() if item["kind"] == "changed"]
    assert "was kept, and has since changed" in changed["changed"]
    cli(*again, "--min-score", "0")
    assert [item["status"] for item in desk.items()] == ["kept", *["unreviewed"] * 4]


def test_only_what_was_reviewed_becomes_a_label(desk, out, cli):
    assert "Nothing in" in cli("evaluate", out, "--model", "fast", status=2).err
    first, _, third, *_ = desk.items()
    desk.decide(first, "status", "kept")
    desk.decide(third, "status", "rejected")
    kept, *rejected = labels(out)
    assert kept.load()[1].any() and len(rejected) > 1 and not any(each.load()[1].any() for each in rejected)
    assert len({each.group for each in rejected}) == 1 and kept.group != rejected[0].group


def test_a_rejected_finding_gives_no_clean_frames_beside_another(cli, tmp_path):
    write_video(tmp_path / "in/exam.mp4", drifting(scene(0, (45, 60), (115, 60)), 15), rate=10)
    cli("predict", "in", *MODEL, "--out", "out")
    desk = Desk(tmp_path / "out")
    with desk.client:
        first, _ = desk.items()
        desk.decide(first, "status", "rejected")
    assert "Nothing in" in cli("evaluate", "out", "--model", "fast", status=2).err


def test_senseless_decisions_are_refused(desk):
    first, _, third, _, clean = desk.items()
    refused = [(first, "merge", third["id"]), (first, "merge", first["id"]), (clean, "status", "rejected")]
    assert [desk.decide(*each).status_code for each in [*refused, (first, "status", "maybe")]] == [400] * 4
    assert (
        desk.client.put("/api/frame", params={"place": clean["place"], "is_image": True}, content=b"x").status_code
        == 400
    )
    assert desk.client.get("/api/review", headers={"Origin": "http://other.test"}).status_code == 403
