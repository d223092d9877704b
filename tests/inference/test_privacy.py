"""Predicting runs under a kernel filter that kills the process if any thread, native or not, makes a socket."""

import os
import platform
import signal
import subprocess
import sys

import pytest
from builders import save, write_video

SOCKET_CALLS = {"x86_64": 41, "aarch64": 198}
pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or platform.machine() not in SOCKET_CALLS, reason="needs Linux's seccomp"
)

FORBID_SOCKETS = """
import ctypes, struct
# Load the call's number; if it is socket(), kill the process; otherwise allow it.
steps = [(0x20, 0, 0, 0), (0x15, 0, 1, {call}), (0x06, 0, 0, 0x80000000), (0x06, 0, 0, 0x7FFF0000)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
libc, zero = ctypes.CDLL(None), ctypes.c_ulong(0)
assert libc.prctl(38, ctypes.c_ulong(1), zero, zero, zero) == 0
assert libc.prctl(22, ctypes.c_ulong(2), struct.pack("HP", len(steps), ctypes.addressof(code)), zero, zero) == 0
"""

PREDICT = """
import sys
from polypseg.cli.main import main
for words in (["predict", "../in", "--out", "../out"], ["evaluate", "--polyp-free", "../in", "--model", "fast"]):
    try:
        main([*words, "--device", "cpu"])
    except SystemExit as stop:
        assert not stop.code
assert "torch" not in sys.modules
"""


def run_without_sockets(program, home):
    home.mkdir()
    places = ("HOME", "TMPDIR", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME")
    # A bare environment: ONNX Runtime keeps quiet by itself where it sees CI's variables.
    environment = dict.fromkeys(places, str(home)) | {"PATH": os.environ["PATH"]}
    program = FORBID_SOCKETS.format(call=SOCKET_CALLS[platform.machine()]) + program
    return subprocess.run([sys.executable, "-c", program], env=environment, cwd=home, capture_output=True, text=True)


def test_the_filter_catches_native_code(tmp_path):
    assert run_without_sockets("libc.socket(2, 1, 0)", tmp_path / "home").returncode == -signal.SIGSYS


def test_predicting_opens_no_socket_leaves_no_file_and_needs_no_torch(tmp_path, frame):
    save(tmp_path / "in/a.jpg", frame)
    write_video(tmp_path / "in/b.mp4", [frame] * 2)
    done = run_without_sockets(PREDICT, tmp_path / "home")
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "out/masks/a.png").exists()
    assert list((tmp_path / "home").rglob("*")) == []
