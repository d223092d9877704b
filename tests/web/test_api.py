import asyncio
import io
import tempfile
import threading
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor

import httpx2
import numpy as np
import pytest
from builders import read_lines, save, write_dicom, write_video
from fastapi.testclient import TestClient
from PIL import Image

from polypseg.errors import UsageError
from polypseg.web import image_routes
from polypseg.web.serve_app import create_app
from polypseg.web.settings import Settings

TOKEN = "a-token-for-the-tests"


def connect(**settings):
    return TestClient(
        create_app(Settings(models=("fast",), device="cpu", **settings)), base_url="http://localhost:8000"
    )


@pytest.fixture(scope="module")
def client():
    with connect(image_bytes=10**6, video_bytes=5 * 10**6, job_queue=2, image_queue=4) as client:
        yield client


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    return tmp_path / "scratch"


@pytest.fixture
def jpeg(tmp_path, frame):
    return save(tmp_path / "a.jpg", frame).read_bytes()


def finished(client, reply):
    assert reply.status_code == 202, reply.text
    while (job := client.get(f"/api/jobs/{reply.json()['id']}").json())["state"] in {"queued", "running"}:
        time.sleep(0.02)
    return job


def test_the_api_gives_what_the_command_line_writes(client, cli, tmp_path, jpeg):
    cli("predict", "a.jpg", "--model", "fast", "--out", "out")
    assert client.post("/api/segment?output=mask", content=jpeg).content == (tmp_path / "out/masks/a.png").read_bytes()
    assert (
        client.post("/api/segment?output=overlay", content=jpeg).content
        == (tmp_path / "out/overlays/a.jpg").read_bytes()
    )
    reply = client.post("/api/segment", files={"file": ("../../a.jpg", jpeg)}).json()
    (sent,), (stored,) = reply["polyps"], read_lines(tmp_path / "out/results.jsonl")[0]["polyps"]
    assert reply["source"] == "a.jpg" and sent.items() < stored.items()
    assert (
        client.post("/api/segment?threshold=0.9", content=jpeg).json()["polyps"][0]["area"] < reply["polyps"][0]["area"]
    )


def test_a_batch_comes_back_as_coco_or_masks(client, jpeg):
    files = [("file", (name, jpeg)) for name in ("a.jpg", "../a.jpg")]
    assert len(client.post("/api/batch", files=files).json()["annotations"]) == 2
    archive = zipfile.ZipFile(io.BytesIO(client.post("/api/batch?output=masks", files=files).content))
    assert archive.namelist() == ["masks/a.png", "masks/a.jpg.png"]


def test_health_and_the_description(client):
    assert client.get("/health").json()["models"] == ["fast", "accurate"]
    assert "requestBody" in client.get("/openapi.json").json()["paths"]["/api/segment"]["post"]


def test_bad_requests_are_explained(client, jpeg, tmp_path, frame):
    damaged = client.post("/api/segment", files={"file": ("cut.jpg", jpeg[:900])})
    assert damaged.status_code == 422 and "cut.jpg" in damaged.json()["detail"]
    for query in ("model=/some/model.onnx", "threshold=1", "threshold=nan"):
        assert client.post(f"/api/segment?{query}", content=jpeg).status_code == 400
    assert client.post("/api/segment", content=str(tmp_path / "a.jpg")).status_code == 422
    clip = write_dicom(tmp_path / "a.dcm", [frame[:50, :50].copy()] * 2).read_bytes()
    assert client.post("/api/segment", content=clip).status_code == 415


def test_large_uploads_get_413_with_or_without_a_length(client):
    assert client.post("/api/segment", content=b"x", headers={"Content-Length": str(10**9)}).status_code == 413
    assert client.post("/api/segment", content=iter([bytes(600_000)] * 2)).status_code == 413
    assert client.post("/api/jobs", files={"file": bytes(6 * 10**6)}).status_code == 413


def test_a_full_queue_gets_429_and_recovers(client, jpeg, monkeypatch):
    release, work = threading.Event(), image_routes._one
    monkeypatch.setattr(image_routes, "_one", lambda *arguments: release.wait(30) and work(*arguments))

    def post(_):
        status = client.post("/api/segment", content=jpeg).status_code
        release.set()
        return status

    assert sorted(ThreadPoolExecutor(5).map(post, range(5))) == [200] * 4 + [429]
    assert post(None) == 200


def test_concurrent_clients_get_their_own_results(client, scenes, tmp_path, fast):
    files = [save(tmp_path / f"{n}.png", image).read_bytes() for n, (image, _) in enumerate(scenes)] * 3
    replies = ThreadPoolExecutor(4).map(lambda data: client.post("/api/segment?output=mask", content=data), files)
    for data, reply in zip(files, replies, strict=True):
        assert np.array_equal(Image.open(io.BytesIO(reply.content)), fast(data).mask * 255)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "other.example"}, 403),
        ({"Host": "localhost.other.example:8000"}, 403),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://localhost:9"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://localhost:8000"}, 200),
        ({"Host": "[::1]:8000"}, 200),
    ],
)
def test_foreign_hosts_and_origins_are_refused(client, headers, status):
    assert client.get("/health", headers=headers).status_code == status


def test_any_other_address_needs_the_token():
    with pytest.raises(UsageError, match="POLYPSEG_TOKEN"):
        Settings(host="0.0.0.0")
    with connect(host="0.0.0.0", token=TOKEN) as client:
        assert client.get("/").status_code == 200
        assert client.post("/api/segment", headers={"Authorization": "Bearer wrong"}).status_code == 401
        assert client.get("/health").status_code == 401
        client.post("/api/session", headers={"Authorization": f"Bearer {TOKEN}"})
        assert client.get("/health").status_code == 200


def test_a_video_job_serves_its_files_until_deleted(client, tmp_path, scratch, frame):
    video = write_video(tmp_path / "a.mp4", [frame] * 4).read_bytes()
    job = finished(client, client.post("/api/jobs", files={"file": ("<b>.mp4", video)}))
    path = f"/api/jobs/{job['id']}"
    assert (job["state"], job["progress"], job["summary"]["source"], len(job["summary"]["polyps"])) == (
        "done",
        1,
        "<b>.mp4",
        1,
    )
    assert client.get(f"{path}/overlay.mp4", headers={"Range": "bytes=0-9"}).status_code == 206
    assert "&lt;b&gt;.mp4" in client.get(f"{path}/report.html").text
    assert client.get(f"{path}/upload").status_code == client.get(f"{path}/%2e%2e/x").status_code == 404
    assert client.delete(path).status_code == 204
    assert client.get(path).status_code == 404 and not list(scratch.iterdir())


def test_jobs_queue_up_to_a_limit_and_can_be_cancelled(client, tmp_path, scratch, frame):
    video = write_video(tmp_path / "a.mp4", [frame[::4, ::4]] * 2000, options={"preset": "ultrafast"}).read_bytes()
    replies = [client.post("/api/jobs", content=video) for _ in range(3)]
    assert [reply.status_code for reply in replies] == [202, 202, 429]
    for reply in replies[1::-1]:
        client.delete(f"/api/jobs/{reply.json()['id']}")
    assert not list(scratch.iterdir())


def test_an_uploaded_playlist_opens_nothing(client, tmp_path, frame):
    secret = write_video(tmp_path / "secret.ts", [frame] * 2)
    playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{secret}\n#EXT-X-ENDLIST\n"
    job = finished(client, client.post("/api/jobs", files={"file": ("a.m3u8", playlist)}))
    assert (job["state"], job["frames"]) == ("failed", 0) and "a.m3u8" in job["error"]


def test_old_jobs_expire(scratch):
    with connect(job_seconds=0.05) as client:
        path = f"/api/jobs/{client.post('/api/jobs', content=b'junk').json()['id']}"
        deadline = time.monotonic() + 30
        while list(scratch.iterdir()) and time.monotonic() < deadline:
            time.sleep(0.02)
        assert client.get(path).status_code == 404


def test_a_stalled_upload_gives_up_its_place(monkeypatch, jpeg):
    monkeypatch.setattr("polypseg.web.uploads._STALL_SECONDS", 0.3)
    app = create_app(Settings(models=("fast",), device="cpu", image_queue=1))

    async def stalling():
        yield jpeg[:100]
        await asyncio.sleep(60)

    async def statuses():
        async with httpx2.AsyncClient(transport=httpx2.ASGITransport(app), base_url="http://localhost:8000") as client:
            return [(await client.post("/api/segment", content=body)).status_code for body in (stalling(), jpeg)]

    assert asyncio.run(statuses()) == [408, 200]
