import os
import threading

import pytest

from polypseg.files import walk, write_whole


def test_a_name_at_the_length_limit_is_written(tmp_path):
    write_whole(tmp_path / ("n" * 255), "whole")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["whole"]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs links and pipes")
def test_links_and_pipes_are_written_through_not_replaced(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "target")
    write_whole(tmp_path / "link", "text")
    assert (tmp_path / "target").read_text() == "text"
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=write_whole, args=(tmp_path / "pipe", "text")).start()
    assert (tmp_path / "pipe").read_text() == "text" and (tmp_path / "pipe").is_fifo()


def test_walking_is_in_natural_order_and_survives_a_loop(tmp_path):
    for name in ("10.jpg", "2.jpg", "sub/1.jpg"):
        write_whole(tmp_path / name, "")
    (tmp_path / "sub/up").symlink_to(tmp_path)
    assert [path.name for path in walk(tmp_path, bool)] == ["2.jpg", "10.jpg", "1.jpg"]
