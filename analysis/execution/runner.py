"""Running a long job in parts: in this process, on local workers, or on a Dask cluster."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from pickle import PicklingError
from typing import Any, Self

import polars as pl

from ...cohorts.errors import InputError, require
from ...cohorts.files import options_in_force, replacing
from ...policies.specs import own_policies, policy_files
from ..interface import Options
from .cluster import joined, on_cluster, started
from .fingerprint import code_version, fingerprint
from .sending import Job, PartFunction, own_sources

FORMAT_VERSION = 1
MOST_WORKERS = 256


class Runner:
    """Enter it before any long work: that is when a scheduler is found to be unreachable.

        with Runner(options) as runner:
            frames = runner.map(function, shared, parts, policies=specs)

    With a `store` folder, each finished part is kept there, and is not run again.
    """

    def __init__(self, options: Options) -> None:
        workers, scheduler, store = options.workers, options.scheduler, options.store
        if workers is not None and scheduler is not None:
            raise InputError("Give --workers or --scheduler, not both.")
        if workers is not None and not 1 <= workers <= MOST_WORKERS:
            raise InputError(f"--workers must be from 1 to {MOST_WORKERS}, not {workers}.")
        if workers is not None or scheduler is not None:
            require("distributed", "cluster")
        self.workers, self.scheduler, self.progress = workers, scheduler, options.progress
        self.store = None if store is None else Path(store)
        self.client: Any = None
        self.reused = 0  # parts that came from the store
        self._unstored = self._stale = False
        self._open = ExitStack()

    def __enter__(self) -> Self:
        if self.scheduler is not None:
            self.client = self._open.enter_context(joined(self.scheduler))
        return self

    def __exit__(self, *error: object) -> None:
        self.client = None
        self._open.close()

    def map(
        self,
        function: PartFunction,
        shared: Any,
        parts: Sequence[Any],
        *,
        inputs: Sequence[Path] = (),
        policies: Mapping[str, Any] | None = None,
        stage: str = "Running",
    ) -> list[pl.DataFrame]:
        """`function(shared, part)` for each part, in order.

        `function` is defined at the top of a module, and its result depends only on its two
        arguments, the files in `inputs`, and the policy specs in `policies`. Workers may not see
        this machine's files, so `shared` should hold what was read, not paths.
        """
        policies = policies or {}
        job = Job(function, shared, parts, [*inputs, *policy_files(policies)], policies)
        paths = self._paths(job)
        stored = {at: _load(path) for at, path in enumerate(paths)}
        frames = {at: frame for at, frame in stored.items() if frame is not None}

        def on_idle() -> None:
            self.progress("No worker is left: waiting for one", len(frames) / len(parts))

        # A user's code may read what no hash covers, so it must give one stored part again.
        if frames and own_policies(policies):
            ((at, frame),) = self._finish(job, [max(frames)], on_idle)
            if not frame.equals(frames[at]):
                for stale in frames:
                    paths[stale].unlink()
                frames, self._stale = {}, True
        self.reused += len(frames)
        waiting = [at for at in range(len(parts)) if at not in frames]
        self.progress(stage, len(frames) / max(len(parts), 1))
        for at, frame in self._finish(job, waiting, on_idle):
            if paths:
                with replacing(paths[at]) as staged:
                    frame.write_parquet(staged)
            frames[at] = frame
            self.progress(stage, len(frames) / len(parts))
        return [frames[at] for at in range(len(parts))]

    def notes(self) -> list[str]:
        if self._unstored:
            return [
                "This run cannot be resumed. Name each policy of your own as MODULE:NAME, and let "
                "it hold nothing that pickle refuses, such as a lambda."
            ]
        if self._stale:
            return ["Your own policy no longer gave its stored results, so they were run again."]
        return [f"Parts reused from an earlier run: {self.reused:,}."] if self.reused else []

    def _paths(self, job: Job) -> list[Path]:
        if self.store is None:
            return []
        if (sources := own_sources(job.policies)) is None:
            self._unstored = True
            return []
        made_from = job.function, job.shared, dict(job.policies), options_in_force()
        try:
            name = fingerprint(code_version(), *made_from, files=[*job.files, *sources])
        except (PicklingError, TypeError, AttributeError):
            if not sources:
                raise
            self._unstored = True
            return []
        folder = self.store / f"v{FORMAT_VERSION}-{name}"
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot write to {self.store}: {error.strerror}.") from error
        return [folder / f"{fingerprint(part)}.parquet" for part in job.parts]

    def _finish(
        self, job: Job, waiting: list[int], on_idle: Callable[[], None]
    ) -> Iterator[tuple[int, pl.DataFrame]]:
        if waiting and self.workers is not None and self.client is None:
            self.client = self._open.enter_context(started(self.workers))
        if self.client is None or not waiting:
            return ((at, job.function(job.shared, job.parts[at])) for at in waiting)
        return on_cluster(self.client, job, waiting, on_idle)


def _load(path: Path) -> pl.DataFrame | None:
    """A part that is missing, or that a power cut left unreadable, is run again."""
    try:
        return pl.read_parquet(path.read_bytes())
    except (OSError, pl.exceptions.PolarsError):
        return None
