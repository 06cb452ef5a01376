"""Dask clusters, and sending them the parts of a job."""

import logging
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

import polars as pl

from ...cohorts.errors import InputError
from .sending import Job, Parcel

LOOPBACK = "127.0.0.1"
CONNECT_SECONDS = 5
WORKER_SECONDS = 60  # a queue may take a while to start a worker
POLL_SECONDS, FETCH_SECONDS = 1.0, 30.0
# Ctrl+C reaches the workers too. This process closes them, without a traceback from each.
IGNORE_CTRL_C = "import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)\n"


def _received(parcel: Parcel) -> Parcel:
    return parcel


def _run_part(at: int, parcel: Parcel) -> pl.DataFrame:
    return parcel.run(at)


def on_cluster(
    client: Any, job: Job, waiting: list[int], on_idle: Callable[[], None]
) -> Iterator[tuple[int, pl.DataFrame]]:
    """Each part's number and frame, as it finishes. `on_idle` is called while no worker is up."""
    from distributed import KilledWorker

    # A task, not scattered data: the scheduler can then send it again if a worker dies.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        sent = client.submit(_received, Parcel(job), pure=False)
    futures = client.map(_run_part, waiting, parcel=sent, pure=False)
    places = dict(zip(futures, waiting, strict=True))
    finished: SimpleQueue[Any] = SimpleQueue()
    for future in futures:
        future.add_done_callback(finished.put)
    while places:
        future = None
        try:
            future = _while_workers_last(
                partial(finished.get, timeout=POLL_SECONDS), client, on_idle
            )
            # A result that dies with its worker before it is fetched has to be awaited again.
            frame = _while_workers_last(partial(_fetched, future), client, on_idle)
        except KilledWorker as error:
            raise InputError("One part killed several workers in turn. Is memory short?") from error
        except (CancelledError, OSError) as error:
            if future is not None and future.status == "error":  # raised by the part itself
                raise
            raise InputError("The scheduler was lost. Run the same command to resume.") from error
        yield places.pop(future), frame
        future.release()


def _fetched(future: Any) -> Any:
    try:
        return future.result(timeout=FETCH_SECONDS)
    except TimeoutError:
        if future.status == "error":
            raise
        raise Empty from None


def _while_workers_last(wait: Callable[[], Any], client: Any, on_idle: Callable[[], None]) -> Any:
    """Call `wait` until it stops raising Empty. Dask would wait for ever for another worker."""
    last_seen = time.monotonic()
    while True:
        with suppress(Empty):
            return wait()
        if client.nthreads():
            last_seen = time.monotonic()
        elif time.monotonic() - last_seen < WORKER_SECONDS:
            on_idle()
        else:
            raise InputError(
                f"Every worker has died or left, and none came in {WORKER_SECONDS:g} seconds. Is "
                "memory short? Start workers and run the same command: with --out, it resumes."
            )


@contextmanager
def started(workers: int) -> Iterator[Any]:
    from distributed import Client, LocalCluster

    # Dask serves health checks over HTTP even with no dashboard; those stay on loopback too.
    quiet = {"dashboard": False, "dashboard_address": f"{LOOPBACK}:0"}
    with (
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host=LOOPBACK,
            dashboard_address=None,
            scheduler_kwargs=quiet,
            memory_limit=0,
            preload=[IGNORE_CTRL_C],
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@contextmanager
def joined(address: str) -> Iterator[Any]:
    from distributed import Client

    try:
        if not address.rpartition(":")[2].isdigit():
            raise ValueError("no port")
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, OverflowError) as error:
        raise InputError(
            f"No Dask scheduler answers at '{address}'. Give the tcp://HOST:PORT that "
            "`dask scheduler` printed, or use --workers N."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except TimeoutError as error:
            raise InputError(f"The scheduler at '{address}' has no workers.") from error
        yield client
