import json
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import cycle
from types import SimpleNamespace

from builders import drifting, read_table, write_video
from pages import fits_a_phone, opened, running
from playwright.sync_api import expect

from polypseg.media.images import encode_jpeg


@contextmanager
def scope(images):
    """An MJPEG camera on loopback, whose `state` a test sets to "moving", "frozen" or "off"."""
    camera, jpegs = SimpleNamespace(state="off"), [encode_jpeg(image) for image in images]

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            with suppress(OSError):
                self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace;boundary=f\r\n\r\n")
                for moving in cycle(jpegs):
                    if camera.state == "off":
                        return
                    jpeg = moving if camera.state == "moving" else jpegs[0]
                    self.wfile.write(
                        b"--f\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n" % (len(jpeg), jpeg)
                    )
                    time.sleep(0.04)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        camera.url = f"http://127.0.0.1:{server.server_port}/live"
        try:
            yield camera
        finally:
            camera.state = "off"
            server.shutdown()


def test_a_feed_that_freezes_and_is_lost_says_so_and_comes_back(browser, tmp_path, polyp):
    with (
        scope(drifting(polyp, 60)) as camera,
        running("live", camera.url, "--model", "fast", "--out", tmp_path / "out") as server,
        opened(browser, server.address) as page,
    ):
        expect(page.locator("#state")).to_have_text("Connecting")
        camera.state = "moving"
        expect(page.locator("#count")).to_have_text("1 finding")
        page.keyboard.press("s")
        expect(page.locator("#sound")).to_have_attribute("aria-pressed", "true")
        for state, shown in (("frozen", "frozen"), ("moving", "live"), ("off", "lost"), ("moving", "live")):
            camera.state = state
            expect(page.locator("#screen")).to_have_attribute("data-state", shown)
        assert fits_a_phone(page)
        server.terminate()
        expect(page.locator("#state")).to_have_text("No connection to polypseg")
    assert len(read_table(tmp_path / "out/procedures.csv")) == 2


def test_a_recording_plays_to_its_end_and_opens_in_review(browser, tmp_path, polyp, clean):
    video = write_video(tmp_path / "exam.mp4", drifting(clean, 10) + drifting(polyp, 50), rate=20)
    with running("live", video, "--out", tmp_path / "out") as server, opened(browser, server.address) as page:
        expect(page.locator("#state")).to_have_text("The feed has ended")
        expect(page.locator("#findings li")).to_have_count(1)
    (summary,) = (tmp_path / "out").rglob("polyps.json")
    assert json.loads(summary.read_text())["seconds"] == 3

    with running("review", tmp_path / "out") as server, opened(browser, server.address) as page:
        page.get_by_role("button", name="Correct").click()
        expect(page.locator("#editor")).to_be_visible()
