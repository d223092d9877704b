import json
import zipfile
from urllib.request import urlopen

import numpy as np
import pytest
from builders import drifting, save, write_dicom, write_video
from pages import fits_a_phone, opened, running
from PIL import Image
from playwright.sync_api import expect

from polypseg import Segmenter


@pytest.fixture(scope="module")
def address():
    with running("serve", "--model", "fast") as server:
        yield server.address


@pytest.fixture
def page(browser, address):
    with opened(browser, address) as page:
        expect(page.locator("#model option")).to_have_text(["default", "fast", "accurate"])
        yield page


@pytest.fixture
def long_video(tmp_path, polyp):
    return write_video(tmp_path / "long.mp4", drifting(polyp[::2, ::2], 100) * 30, options={"preset": "ultrafast"})


def downloaded(page, name, role="button"):
    with page.expect_download() as download:
        page.get_by_role(role, name=name, exact=True).click()
    return download.value


def test_the_picture_and_the_downloads_follow_the_sliders(page, tmp_path, frame, fast):
    page.set_input_files("#files", save(tmp_path / "<img src=x>.png", frame))
    expect(page.locator("#verdict")).to_have_text("1 polyp outlined")
    expect(page.locator("#image-name")).to_have_text("<img src=x>.png")
    expect(page.locator("#min-score-value")).to_have_text(f"{fast.info.min_score:.2f}")

    page.get_by_label("Outline", exact=True).press("ArrowRight")
    page.locator("#threshold").press("End")
    expect(page.locator("#picture")).to_have_attribute("aria-busy", "false")
    mask = downloaded(page, "Mask").path()
    assert np.array_equal(Image.open(mask), fast.with_settings(threshold=0.95)(frame).mask * 255)
    with urlopen(page.locator("#picture").get_attribute("src")) as shown:
        assert np.array_equal(Image.open(shown), Image.open(mask))

    page.locator("#min-score").press("End")
    expect(page.locator("#verdict")).to_have_text("No polyps outlined")
    assert not np.any(Image.open(downloaded(page, "Mask").path()))


def test_an_untouched_slider_follows_the_model(page, tmp_path, frame):
    page.set_input_files("#files", save(tmp_path / "frame.png", frame))
    for name in ("fast", "accurate"):
        segment = Segmenter(name, device="cpu")
        page.select_option("#model", name)
        expect(page.locator("#threshold-value")).to_have_text(f"{segment.rule.threshold:.2f}")
        assert np.array_equal(Image.open(downloaded(page, "Mask").path()), segment(frame).mask * 255)


def test_many_frames_are_counted_filtered_and_gone_through_by_key(page, tmp_path, polyp, clean):
    frames = [save(tmp_path / f"{n}.png", polyp if n % 5 == 0 else clean) for n in range(12)]
    page.set_input_files("#files", frames)
    expect(page.locator("#total")).to_have_text("3 of 12 images with a polyp")
    page.keyboard.press("ArrowRight")
    download = downloaded(page, "Mask")
    assert download.suggested_filename == "1_mask.png" and not np.any(Image.open(download.path()))

    page.get_by_label("Only with a polyp").check()
    page.get_by_role("button", name="0.png: 1 polyp", exact=True).click()
    page.keyboard.press("ArrowRight")
    expect(page.locator("#image-name")).to_have_text("5.png")
    expect(page.locator("#strip button:visible")).to_have_count(3)
    assert fits_a_phone(page)


def test_a_folder_is_added_and_download_all_waits_and_names_what_is_missing(page, tmp_path, polyp, clean):
    page.set_input_files("#files", save(tmp_path / "a.png", polyp))
    page.set_input_files("#files", save(tmp_path / "other/a.png", clean))
    for name in ("b.png", "deep/b.png", ".hidden.png"):
        save(tmp_path / "in" / name, polyp)
    (tmp_path / "in/cut.jpg").write_bytes(save(tmp_path / "good.jpg", polyp).read_bytes()[:700])
    page.set_input_files("#folder", tmp_path / "in")
    download = downloaded(page, "Masks (ZIP)")
    assert download.suggested_filename == "a_and_3_more_masks.zip"
    names = ["a", "a (2)", "in_b", "in_deep_b"]
    assert zipfile.ZipFile(download.path()).namelist() == [f"masks/{name}.png" for name in names]
    expect(page.get_by_role("alert")).to_contain_text("Cannot read in_cut.jpg")
    expect(page.get_by_role("alert")).to_contain_text("lacks what could not be read: in_cut.jpg")
    assert len(json.loads(downloaded(page, "COCO").path().read_text())["images"]) == 4


def test_a_video_outlasts_a_reload_a_stray_file_and_another_model(page, tmp_path, frame):
    page.set_input_files("#files", write_video(tmp_path / "exam.mp4", [0 * frame] * 25 + drifting(frame, 15)))
    expect(page.locator("#unseen")).to_contain_text("For 0:01.0 of 0:01.6")
    page.reload()
    page.set_input_files("#files", save(tmp_path / "stray.png", frame))
    page.select_option("#model", "accurate")
    page.get_by_role("button", name="Finding 1 at 0:01.0").click()
    expect(page.locator("#player")).to_have_js_property("videoWidth", 600)
    assert page.locator("#player").evaluate("player => player.currentTime") == pytest.approx(1, abs=0.02)

    page.get_by_role("button", name="Remove").click()  # its question is answered with no
    report = downloaded(page, "Report", "link")
    assert report.suggested_filename == "exam_report.html" and "Findings in exam.mp4" in report.path().read_text()
    assert fits_a_phone(page)
    link = page.get_by_role("link", name="Report").evaluate("link => link.href")
    page.once("dialog", lambda question: question.accept())
    page.get_by_role("button", name="Remove").click()
    expect(page.locator("#video")).to_be_hidden()
    assert page.request.get(link).status == 404


def test_a_cut_off_video_says_so_first(page, tmp_path, clean):
    video = write_video(tmp_path / "cut.mkv", drifting(clean, 60))
    video.write_bytes(video.read_bytes()[: video.stat().st_size * 2 // 3])
    page.set_input_files("#files", video)
    expect(page.locator("#unseen")).to_contain_text("Only the first 0:0")
    expect(page.locator("#jobs")).to_contain_text("Incomplete. No findings")


def test_a_job_survives_a_failed_request_and_can_be_cancelled(page, long_video):
    page.set_input_files("#files", long_video)
    expect(page.locator("#jobs")).to_contain_text("Frame")
    page.route("**/api/jobs/*", lambda route: route.abort(), times=1)
    expect(page.locator("#jobs")).to_contain_text("Trying again")
    expect(page.locator("#jobs")).to_contain_text("Frame")
    with page.expect_response(lambda reply: reply.request.method == "DELETE") as deleted:
        page.get_by_role("button", name="Cancel").click()
    expect(page.locator("#jobs li")).to_have_count(0)
    assert deleted.value.status == 204


def test_cancelling_as_the_upload_ends_leaves_no_job(page, address, long_video):
    held = []
    page.route("**/api/jobs?*", lambda route: held.append(route))
    with page.expect_request(lambda request: request.method == "POST") as upload:
        page.set_input_files("#files", long_video)
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("#jobs li")).to_have_count(0)
    assert page.request.post(upload.value.url, data=long_video.read_bytes()).status == 400


def test_results_that_are_gone_say_so(page):
    page.evaluate("localStorage.setItem('polypseg job ' + '0'.repeat(32), 1)")
    page.reload()
    expect(page.locator("#jobs")).to_contain_text("expired")


def test_samples_run_once_and_dicom_clips_play(page, tmp_path, frame):
    page.get_by_role("button", name="Try synthetic frames").dblclick()
    expect(page.locator("#total")).to_contain_text("of 4 images with a polyp")
    page.get_by_role("button", name="Try a synthetic clip").press("Enter")
    expect(page.locator("#video-verdict")).to_have_text("1 finding in 0:02.0")
    page.set_input_files("#files", write_dicom(tmp_path / "IM1", [frame] * 3))
    expect(page.locator("#video-name")).to_have_text("IM1")
    expect(page.locator("#strip button")).to_have_count(4)


def test_a_wrong_or_empty_token_is_told_beside_the_field(browser):
    with running("serve", token="sixteen-letters!") as server, opened(browser, server.address) as page:
        for token, told in (("", "Enter the token"), ("wrong", "not this server's"), ("пароль", "not this server's")):
            page.locator("#token").fill(token)
            page.keyboard.press("Enter")
            expect(page.locator("#token-problem")).to_contain_text(told)
        page.locator("#token").fill("sixteen-letters! ")
        page.keyboard.press("Enter")
        expect(page.locator("#model option")).to_have_count(3)
