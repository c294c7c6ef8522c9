"""Hands the sites to an executor, and gathers them as they finish."""

import sys
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import Any

from lagwise.base.progress import progress_bar
from lagwise.sites.job import Finished, Job, cause, is_full_disk
from lagwise.sites.sources import Source
from lagwise.tables.levels import Level

Outcomes = dict[Level, Finished | str]
Report = Callable[[Outcomes], None]  # takes the sites that have just ended, which may be none
_Pending = dict[Future[Finished | str], Level]

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_IDLE_SECONDS = 30  # then a worker leaves, so that none outlives a caller that was killed
_FIRST_LINE_SECONDS, _LINE_SECONDS = 5, 30
_KILLED = "its worker was killed, twice; the site may need more memory than there is"


def as_executor(given: Any) -> Executor:
    if hasattr(given, "get_executor"):  # a Dask client, which would otherwise reuse old results
        given = given.get_executor(pure=False)
    if not isinstance(given, Executor):
        raise ValueError(
            "executor= takes a concurrent.futures executor or a Dask Client, not "
            f"{type(given).__name__}"
        )
    return given


def run_on(executor: Executor, job: Job, sources: Mapping[Level, Source], report: Report) -> None:
    pending: _Pending = {}
    try:
        lost = _gather(executor, job, sources, report, pending)
    finally:  # the executor is the caller's, and outlives the run
        for future in pending:
            future.cancel()
    report({site: cause(error) for site, error in lost.items()})


def run_locally(workers: int, job: Job, sources: Mapping[Level, Source], report: Report) -> None:
    """A worker that dies takes its pool with it. The sites that it may have had then run alone."""
    if workers == 1:
        for site, source in sources.items():
            report({site: job(site, source)})
        return

    def attempt(sites: list[Level]) -> list[Level]:
        with _processes(min(workers, len(sites))) as executor:
            lost = _gather(executor, job, {site: sources[site] for site in sites}, report, {})
        return [site for site in sites if site in lost]

    waiting = list(sources)
    while waiting := waiting and attempt(waiting):
        for site in waiting[:workers]:  # sites start in order, so these were the running ones
            report(dict.fromkeys(attempt([site]), _KILLED))
        waiting = waiting[workers:]


@contextmanager
def _processes(workers: int) -> Iterator[Executor]:
    """Unlike the standard library's, loky's workers do not run the caller's script again."""
    from loky import ProcessPoolExecutor

    executor = ProcessPoolExecutor(workers, timeout=_IDLE_SECONDS, env=_ONE_THREAD)
    try:
        yield executor
    except BaseException:
        executor.shutdown(kill_workers=True)
        raise
    executor.shutdown()


def _gather(
    executor: Executor, job: Job, sources: Mapping[Level, Source], report: Report, pending: _Pending
) -> dict[Level, BrokenExecutor]:
    """Returns the sites that were lost because the executor broke. If it is interrupted, `pending`
    has the work that is left."""
    ended: SimpleQueue[Future[Finished | str]] = SimpleQueue()
    lost = {}
    for site, source in sources.items():
        try:
            pending[future := executor.submit(job, site, source)] = site
            future.add_done_callback(ended.put)
        except BrokenExecutor as error:
            lost[site] = error
    while pending:
        outcomes: Outcomes = {}
        with suppress(Empty):
            site = pending.pop(future := ended.get(timeout=0.5))
            try:
                outcomes[site] = future.result()
            except BrokenExecutor as error:
                lost[site] = error
            except Exception as error:
                if is_full_disk(error):
                    raise
                outcomes[site] = cause(error)
        report(outcomes)
    return lost


@contextmanager
def showing_progress(outcomes: Outcomes, total: int, show: bool | None) -> Iterator[Report]:
    """Gives a report that fills `outcomes`. A terminal gets a bar, and a log gets lines."""
    is_log = sys.stderr is not None and not (sys.stderr.isatty() or "ipykernel" in sys.modules)
    started = time.monotonic()
    due = started + (0 if show else _FIRST_LINE_SECONDS)

    def report(ended: Outcomes) -> None:
        nonlocal due
        outcomes.update(ended)
        update(len(outcomes))
        is_last = bool(ended) and len(outcomes) == total and (show or due > started + _LINE_SECONDS)
        if is_log and show is not False and ((now := time.monotonic()) >= due or is_last):
            failed = sum(isinstance(outcome, str) for outcome in outcomes.values())
            line = f"{len(outcomes):,} of {total:,} sites done, {failed:,} failed"
            print(f"lagwise: {line}, after {now - started:,.0f} s", file=sys.stderr, flush=True)
            due = now + _LINE_SECONDS

    with progress_bar(f"Fitting {total:,} sites", total, False if is_log else show) as update:
        yield report
