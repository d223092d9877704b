"""A page of one of polypseg's servers, open in Chromium."""

import re
import shutil
import subprocess
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from benchmarks.common import PROGRAM


@contextmanager
def page_of(*words):
    with subprocess.Popen([*PROGRAM, *map(str, words), "--port", "0"], stderr=subprocess.PIPE, text=True) as server:
        try:
            address = next(match[1] for line in server.stderr if (match := re.search(r"is at (\S+)", line)))
            with sync_playwright() as playwright:
                page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
                page.goto(address)
                yield page
        finally:
            server.terminate()
