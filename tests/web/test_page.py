import json
import re
import subprocess

import numpy as np
import pytest
from builders import PROGRAM, save, write_dicom, write_video
from PIL import Image
from playwright.sync_api import expect

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def address():
    with subprocess.Popen(
        [*PROGRAM, "serve", "--port", "0", "--model", "fast"], stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            yield next(match[0] for line in server.stderr if (match := re.search(r"http://\S+", line)))
        finally:
            server.terminate()


@pytest.fixture
def page(browser, address):
    """Fails the test on any script error, or any request that leaves the server."""
    page, faults = browser.new_page(), []
    page.on("pageerror", faults.append)
    page.on(
        "request", lambda request: request.url.startswith((address, "data:", "blob:")) or faults.append(request.url)
    )
    page.goto(address)
    expect(page.locator("#model")).to_have_value("fast")
    yield page
    page.close()
    assert faults == []


def downloaded(page, name, role="button"):
    with page.expect_download() as download:
        page.get_by_role(role, name=name, exact=True).click()
    return download.value.path()


def test_upload_slider_and_downloads(page, tmp_path, frame, fast):
    page.set_input_files("#files", save(tmp_path / "<img src=x>.png", frame))
    expect(page.locator("#verdict")).to_have_text("1 polyp outlined")
    expect(page.locator("#image-name")).to_have_text("<img src=x>.png")

    # The slider repaints within its own event, with no call to the server.
    before, after = page.evaluate("""() => [0.05, 0.95].map((value) => {
        const slider = document.getElementById("threshold");
        slider.value = value;
        slider.dispatchEvent(new Event("input"));
        return parseFloat(document.getElementById("cover").textContent);
    })""")
    assert before > after > 0
    page.locator("#threshold").press("ArrowLeft")
    expect(page.locator("#threshold-value")).to_have_text("0.94")
    assert np.array_equal(Image.open(downloaded(page, "Mask")), fast.with_settings(threshold=0.94)(frame).mask * 255)
    assert json.loads(downloaded(page, "COCO").read_text())["images"][0]["file_name"] == "<img src=x>.png"

    page.get_by_label("Outline", exact=True).press("ArrowRight")
    expect(page.locator("#canvas")).to_have_attribute("aria-label", re.compile("mask view"))


def test_the_minimum_score_changes_the_list_and_the_picture(page, tmp_path, frame, fast):
    page.set_input_files("#files", save(tmp_path / "a.png", frame))
    expect(page.locator("#verdict")).to_have_text("1 polyp outlined")
    expect(page.locator("#min-score-value")).to_have_text(f"{fast.info.min_score:.2f}")
    page.locator("#min-score").press("End")
    expect(page.locator("#verdict")).to_have_text("No polyps outlined")
    expect(page.locator("#cover")).to_have_text("0.0% of the frame is outlined.")
    assert not np.any(Image.open(downloaded(page, "Mask")))


def test_a_damaged_file_is_named_and_the_rest_show(page, tmp_path, frame):
    (tmp_path / "cut.jpg").write_bytes(save(tmp_path / "good.jpg", frame).read_bytes()[:700])
    page.set_input_files("#files", [tmp_path / "cut.jpg", tmp_path / "good.jpg"])
    expect(page.get_by_role("alert")).to_contain_text("Cannot read cut.jpg")
    expect(page.locator("#image-name")).to_have_text("good.jpg")


def test_the_timeline_seeks_and_the_report_downloads(page, tmp_path, frame):
    page.set_input_files("#files", write_video(tmp_path / "exam.mp4", [0 * frame] * 25 + [frame] * 5))
    page.get_by_role("button", name="Finding 1 at 0:01.0").click()
    expect(page.locator("#player")).to_have_js_property("videoWidth", 600)
    assert page.locator("#player").evaluate("player => player.currentTime") == pytest.approx(1, abs=0.02)
    assert "Findings in exam.mp4" in downloaded(page, "Report", "link").read_text()


def test_long_work_can_be_cancelled(page, tmp_path, frame):
    page.set_input_files(
        "#files", write_video(tmp_path / "a.mp4", [frame[::4, ::4]] * 2000, options={"preset": "ultrafast"})
    )
    expect(page.locator("#busy-text")).to_contain_text("frame")
    with page.expect_response(lambda reply: reply.request.method == "DELETE"):
        page.get_by_role("button", name="Cancel").click()
    expect(page.locator("#busy")).to_be_hidden()


def test_samples_and_dicom_clips(page, tmp_path, frame):
    page.get_by_role("button", name="Try synthetic frames").press("Enter")
    expect(page.locator("#strip button")).to_have_count(4)
    page.get_by_role("button", name="Try a synthetic clip").click()
    expect(page.locator("#video-verdict")).to_have_text("1 finding in 0:02.0")
    page.set_input_files("#files", write_dicom(tmp_path / "IM1", [frame] * 3))
    expect(page.locator("#video-name")).to_have_text("IM1")
