"""Running one of the three servers, and opening its page."""

import os
import re
import subprocess
from contextlib import contextmanager

from builders import PROGRAM
from playwright.sync_api import expect

expect.set_options(timeout=60_000)


@contextmanager
def running(*words, port=0, token=""):
    """Yields the process, which has an `address` and a `port`."""
    command = [*PROGRAM, *map(str, words), "--port", str(port)]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, env=os.environ | {"POLYPSEG_TOKEN": token}
    ) as server:
        try:
            found = next(match for line in server.stderr if (match := re.search(r"is at (http://\S+:(\d+))", line)))
            server.address, server.port = found[1], int(found[2])
            yield server
        finally:
            server.terminate()


@contextmanager
def opened(browser, address, **options):
    """Fails the test on any script error, or any request that leaves the server."""
    page, faults = browser.new_page(**options), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda each: each.url.startswith((address, "data:", "blob:")) or faults.append(each.url))
    try:
        page.goto(address)
        yield page
    finally:
        page.context.close()
    assert faults == []


def fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 700})
    return page.evaluate("document.documentElement.scrollWidth") <= 360
