"""Doing a study's jobs on a Ray cluster whose nodes all see the sources and the results folder."""

import logging
import os
import site
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from polypseg.errors import PolypsegError, UsageError
from polypseg.files import absolute
from polypseg.inference.own_models import ModelForm
from polypseg.inference.segmenter import Segmenter
from polypseg.model_info import SHIPPED
from polypseg.parallel import core_count
from polypseg.results.folder import RECORD, locked
from polypseg.results.image_log import ImageJob
from polypseg.results.outcome import Options, Outcome
from polypseg.results.rows import Row
from polypseg.results.summary import Summary
from polypseg.results.video_plan import VideoJob
from polypseg.results.workers import LocalWorkers

Job = TypeVar("Job")

_IMAGES_PER_TASK = 16
_RETRIES = 5
# A GPU is shared by this many tasks, since each also decodes on a core.
_TASKS_PER_GPU = 4
_QUIET = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_BACKEND_LOG_LEVEL": "warning"}


@dataclass(frozen=True)
class _Setup:
    """All that a worker needs to build the driver's `LocalWorkers`."""

    model: str | None
    form: ModelForm
    name: str
    digest: str
    device: str
    threshold: float
    min_score: float
    out: Path
    options: Options


class RayWorkers:
    """Ray schedules the tasks, and runs again those whose worker or node died. Use it inside `connected`."""

    def __init__(self, segmenter: Segmenter, device: str, out: Path, options: Options, stop: threading.Event) -> None:
        name, rule = segmenter.name, segmenter.rule
        model = str(absolute(segmenter.path)) if segmenter.path and name not in SHIPPED else name
        settings = device, rule.threshold, rule.min_score
        self._setup = _Setup(
            None if segmenter.has_watcher else model,
            segmenter.form,
            name,
            segmenter.digest,
            *settings,
            absolute(out),
            options,
        )
        self._stop = stop

    def images(self, jobs: Sequence[ImageJob]) -> Iterator[tuple[Outcome, Row]]:
        batches = (jobs[start : start + _IMAGES_PER_TASK] for start in range(0, len(jobs), _IMAGES_PER_TASK))
        for batch, ending in self._map(_image_task, batches):
            if not isinstance(ending, PolypsegError):
                yield from ending
                continue
            for job in batch:
                yield (
                    Outcome(str(job.path), "failed", problem=f"{job.path}: {ending}"),
                    {"name": job.name, "withdrawn": True},
                )

    def videos(self, jobs: Sequence[VideoJob]) -> Iterator[tuple[VideoJob, Summary | PolypsegError]]:
        return self._map(_video_task, jobs, lambda job: replace(job, folder=absolute(job.folder)))

    def _map(
        self, task: Callable[[_Setup, Job], Any], jobs: Iterable[Job], as_sent: Callable[[Job], Job] = lambda job: job
    ) -> Iterator[tuple[Job, Any]]:
        """Each job with its result or error, as they end. Only a few wait in the cluster, so memory stays flat."""
        import ray

        on_gpu = self._setup.device == "cuda" or (self._setup.device == "auto" and "GPU" in ray.cluster_resources())
        remote = ray.remote(num_cpus=1, num_gpus=on_gpu / _TASKS_PER_GPU, max_retries=_RETRIES)(task)
        waiting = iter(jobs)
        running: dict[Any, Job] = {}
        while not self._stop.is_set():
            room = 2 * max(1, int(ray.cluster_resources().get("CPU", 0))) - len(running)
            running |= {remote.remote(self._setup, as_sent(job)): job for job in islice(waiting, max(0, room))}
            if not running:
                return
            for ended in ray.wait(list(running), timeout=1)[0]:
                try:
                    ending = ray.get(ended)
                except ray.exceptions.RayError as error:
                    if isinstance(cause := getattr(error, "cause", None), PolypsegError):
                        raise cause from None
                    ending = PolypsegError(f"A worker failed on it ({type(cause or error).__name__}).")
                yield running.pop(ended), ending


@contextmanager
def connected(address: str) -> Iterator[None]:
    """Joins the cluster at `address` or, for "local", starts one that only this machine can reach."""
    with private_ray() if address == "local" else _environment(_QUIET):
        import ray

        # Ray's default would set aside a third of the memory for objects, and only rows of JSON pass through it.
        own: dict[str, Any] = {"num_cpus": core_count(), "include_dashboard": False, "object_store_memory": 2**27}
        try:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **(own if address == "local" else {}))
        except (ConnectionError, ValueError, ray.exceptions.RayError) as error:
            raise UsageError(f"Cannot reach a Ray cluster at {address}: {error}") from None
        try:
            yield
        finally:
            ray.shutdown()


@contextmanager
def private_ray() -> Iterator[None]:
    """An environment in which a new Ray head stays on loopback and calls nobody. Enter it before importing Ray."""
    with tempfile.TemporaryDirectory() as home:
        # Even with its usage reports off, a head that lacks this file asks the clouds' metadata services where it is.
        (Path(home) / "ray_bootstrap_config.yaml").write_text("{}")
        switches = {**_QUIET, "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
        # Python would look for the user's own packages under the new home.
        with _environment({"HOME": home, "USERPROFILE": home, "PYTHONUSERBASE": site.getuserbase(), **switches}):
            yield


@contextmanager
def _environment(values: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            del os.environ[name]
        os.environ.update(before)


@cache
def _workers(setup: _Setup) -> LocalWorkers:
    """Built once in each worker process, which has one core."""
    if not (setup.out / RECORD).exists():
        raise UsageError(f"A node of the cluster cannot see {setup.out}. Every node needs the same disk.")
    segmenter = Segmenter(setup.model, device=setup.device, threads=1, **asdict(setup.form))
    segmenter = segmenter.with_settings(threshold=setup.threshold, min_score=setup.min_score)
    if segmenter.digest != setup.digest:
        raise UsageError("A node of the cluster has other weights. Install the same polypseg on every node.")
    segmenter.name = setup.name
    return LocalWorkers(segmenter, setup.out, setup.options)


def _image_task(setup: _Setup, jobs: Sequence[ImageJob]) -> list[tuple[Outcome, Row]]:
    return list(_workers(setup).images(jobs))


def _video_task(setup: _Setup, job: VideoJob) -> Summary | PolypsegError:
    workers = _workers(setup)
    # A worker that was given up for dead may still be writing.
    with locked(job.folder):
        ((_, ending),) = workers.videos([job])
    return ending
