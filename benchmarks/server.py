"""Sixteen HTTP clients for a minute, against `Segmenter` alone on the same files."""

import http.client
import re
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path
from urllib.parse import urlsplit

from benchmarks.common import frames, seconds, serving
from polypseg import Segmenter
from polypseg.media.images import encode_jpeg, encode_png
from polypseg.parallel import map_ahead, worker_count

CLIENTS, SECONDS = 16, 60


def megabytes(process):
    return int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) / 1024


def client(port, files, masks, first, until):
    """Returns how many requests it made. A lost or wrong answer ends the benchmark."""
    connection = http.client.HTTPConnection("127.0.0.1", port)
    for done in count():
        if time.perf_counter() > until:
            return done
        index = (first + done) % len(files)
        connection.request("POST", "/api/segment?model=fast&output=mask", files[index])
        if connection.getresponse().read() != masks[index]:
            raise RuntimeError("A client got a wrong answer.")
    return None


def measure(scratch):
    files, segment = [encode_jpeg(image) for image in frames((640, 512))], Segmenter("fast", workers=worker_count())
    masks = [encode_png(segment(file).mask) for file in files]
    many = files * (500 // len(files))
    alone = len(many) / seconds(lambda: sum(1 for _ in map_ahead(lambda file: segment(file).mask, many)))

    with serving("serve") as (server, address):
        port, began = urlsplit(address).port, time.perf_counter()
        with ThreadPoolExecutor(CLIENTS) as pool:
            counts = [pool.submit(client, port, files, masks, first, began + SECONDS) for first in range(CLIENTS)]
            time.sleep(SECONDS / 6)
            early = megabytes(server)
            total = sum(each.result() for each in counts)
        rate = total / (time.perf_counter() - began)
        yield f"{total} requests, all right", rate, "Segmenter alone", alone, "images/s"
        yield "memory at the end", megabytes(server), f"after {SECONDS // 6} s", early, "MB"
