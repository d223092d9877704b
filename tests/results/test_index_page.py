import json

from builders import drifting, read_lines, save, write_video
from playwright.sync_api import expect


def test_the_index_links_sorts_and_filters_ten_thousand_rows(cli, tmp_path, browser, polyp):
    write_video(tmp_path / "in/<i>#1 %41/exam.mp4", drifting(polyp, 12))
    save(tmp_path / "in/first.png", polyp)
    cli("predict", "in", "--model", "fast", "--out", "out")
    (row,) = read_lines(tmp_path / "out/results.jsonl")
    with (tmp_path / "out/results.jsonl").open("a") as log:
        for number in range(9_999):
            print(json.dumps(row | {"name": f"a{number}", "source": f"/in/a{number}.png", "polyps": []}), file=log)
    cli("index", "out")

    page, faults = browser.new_page(), []
    page.on("pageerror", faults.append)
    page.goto((tmp_path / "out/index.html").as_uri())
    images = page.locator("table").last
    expect(page.get_by_role("status").last).to_have_text("Showing 500 of 10000 that match, of 10000.")
    images.get_by_role("button", name="Polyps").click()
    expect(images.locator("tbody tr").first).to_contain_text("first.png")
    page.get_by_label("Filter").fill("A9998")
    expect(images.locator("tbody tr")).to_have_count(1)
    page.get_by_label("Filter").fill("")
    page.get_by_label("Only those").check()
    expect(images.locator("tbody tr")).to_have_count(1)
    page.get_by_role("link", name="<i>#1 %41/exam.mp4").click()
    expect(page.locator("figure")).to_have_count(1)
    assert not faults
