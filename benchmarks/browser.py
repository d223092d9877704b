"""A page of one of polypseg's servers, open in Chromium."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from benchmarks.common import serving


@contextmanager
def page_of(*words):
    with serving(*words) as (_, address), sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(address)
        yield page
