import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

from polypseg import Segmenter
from polypseg.cli.main import main
from polypseg.media.synthetic import synthetic_frames

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def scenes():
    return synthetic_frames()


@pytest.fixture(scope="session")
def frame(scenes):
    return scenes[0][0]


@pytest.fixture(scope="session")
def fast():
    return Segmenter("fast", device="cpu")


@pytest.fixture(scope="session")
def real_data():
    if "POLYPSEG_DATA" not in os.environ:
        pytest.skip("POLYPSEG_DATA is not set")
    return Path(os.environ["POLYPSEG_DATA"])


@pytest.fixture(scope="session")
def polyp(scenes):
    """A small frame with one polyp."""
    return scenes[0][0][::2, ::2]


@pytest.fixture(scope="session")
def clean(scenes):
    return scenes[3][0][::2, ::2]


@pytest.fixture(scope="module")
def browser():
    """Not for the whole run, since Playwright's event loop keeps other tests from starting theirs."""
    from playwright.sync_api import sync_playwright

    chromium = os.environ.get("POLYPSEG_CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("needs Chromium on PATH, or in POLYPSEG_CHROMIUM")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def cli(capfd, monkeypatch, tmp_path):
    """Runs the command line in a scratch folder. A traceback fails the test."""
    monkeypatch.chdir(tmp_path)

    def run(*words, status=0):
        with pytest.raises(SystemExit) as stop:
            main([str(word) for word in words])
        out, err = capfd.readouterr()
        assert (stop.value.code or 0) == status, err
        return SimpleNamespace(out=out, err=err)

    return run
