"""Running jobs as Ray tasks. Ray places them, and retries those whose worker or node dies."""

import contextlib
import itertools
import logging
import os
from collections.abc import Generator, Iterator
from typing import Any, Protocol, TypeVar

from srdata._base import checks
from srdata._base.errors import require
from srdata._base.machine import usable_cores
from srdata._base.threads import in_threads

_RETRIES = 3


class NamedJob(Protocol):
    @property
    def name(self) -> str: ...


Job = TypeVar("Job", bound=NamedJob, contravariant=True)
Outcome = TypeVar("Outcome", covariant=True)


class SharedWork(Protocol[Job, Outcome]):
    """What all the jobs of a run share."""

    def do(self, job: Job) -> Outcome: ...

    def give_up(self, job: Job, reason: str) -> Outcome: ...


def check_ray(ray: bool | str) -> None:
    if not isinstance(ray, bool) and not (isinstance(ray, str) and ray):
        raise TypeError(f"ray is {checks.brief(ray)}. Give True, or a cluster's address.")


def run_jobs(
    work: SharedWork[Job, Outcome], jobs: Iterator[Job], workers: int | None, ray: bool | str
) -> Generator[Outcome, None, None]:
    """In threads, or on Ray. The outcomes come in any order."""
    if ray:
        return run_on_ray(None if ray is True else ray, work, jobs, workers)
    # Jobs that have begun are waited for, while the caller still holds what they write to.
    return in_threads(work.do, jobs, workers or usable_cores(), ordered=False, waits=True)


def run_on_ray(
    address: str | None, work: SharedWork[Job, Outcome], jobs: Iterator[Job], workers: int | None
) -> Generator[Outcome, None, None]:
    with _joined(address, workers) as ray:
        task = ray.remote(num_cpus=1, max_retries=_RETRIES)(_do)
        shared = ray.put(work)
        running: dict[Any, Job] = {}
        try:
            while True:
                # More than can run, so that no core waits, and so that an autoscaler sees a demand.
                capacity = workers or 2 * int(ray.cluster_resources().get("CPU", 0)) + 2
                for job in itertools.islice(jobs, max(0, capacity - len(running))):
                    running[task.remote(shared, job)] = job
                if not running:
                    return
                ended, _ = ray.wait(list(running), timeout=1)  # the cluster may have grown by then
                for reference in ended:
                    yield _outcome(ray, work, running.pop(reference), reference)
        finally:
            for reference in running:
                ray.cancel(reference, force=True)


def _do(work: SharedWork[Job, Outcome], job: Job) -> Outcome:
    return work.do(job)


def _outcome(ray: Any, work: SharedWork[Job, Outcome], job: Job, reference: Any) -> Outcome:
    errors = ray.exceptions
    try:
        return ray.get(reference)
    except errors.RayTaskError as error:
        raise error.cause from error  # what a thread would have raised
    except (errors.WorkerCrashedError, errors.NodeDiedError, errors.OutOfMemoryError) as error:
        return work.give_up(job, f"lost its worker on every try ({type(error).__name__}). It may need more memory.")
    except errors.RayError as error:
        raise OSError(f"Ray failed on {job.name}: {error}\nThe same command goes on from here.") from error


@contextlib.contextmanager
def _joined(address: str | None, workers: int | None) -> Iterator[Any]:
    ray = require("ray", extra="ray", purpose="Running on Ray")
    if ray.is_initialized():
        if address is not None:
            raise ValueError(f"ray is {address!r}, but this process has already joined a cluster. Give ray=True.")
        yield ray
        return
    try:
        if address is None:
            with self_contained():
                ray.init(
                    "local",
                    num_cpus=workers or usable_cores(),
                    include_dashboard=False,
                    object_store_memory=2**28,  # only names and counts pass through it
                    logging_level=logging.WARNING,
                )
        else:
            ray.init(address, logging_level=logging.WARNING)
        yield ray
    finally:
        ray.shutdown()


@contextlib.contextmanager
def self_contained() -> Iterator[None]:
    """A Ray node that is started in this block listens only on loopback, and asks nothing of any other host.

    Ray has no settings for all of this. Even without its dashboard and usage statistics, it starts a process that asks
    the metadata servers of three clouds which one it is on; and its search for accelerators may ask Google's.
    """
    from ray._private import accelerators, node, ray_constants

    # Despite its name, the second keeps Ray on loopback on every system, and from probing for an outside address.
    environment = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    replacements = [
        (ray_constants, "ENABLE_RAY_CLUSTER", False),
        (node.Node, "start_api_server", lambda *_, **__: None),
        (accelerators, "get_all_accelerator_resource_names", set),
    ]
    if not all(hasattr(owner, name) for owner, name, _ in replacements):
        raise ValueError("This version of Ray cannot be kept to this machine. Start it yourself, and give its address.")
    with contextlib.ExitStack() as undo:
        for name, value in environment.items():
            undo.callback(os.environ.update, {name: os.environ[name]} if name in os.environ else {})
            undo.callback(os.environ.pop, name, None)
            os.environ[name] = value
        for owner, name, replacement in replacements:
            undo.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, replacement)
        yield
