"""A progress bar."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

_QUIET_SECONDS = 1.5


@contextmanager
def progress_bar(title: str, total: int, show: bool | None) -> Iterator[Callable[[int], None]]:
    """Gives a function to call with the work done. By default the bar appears only once the work
    has proved long, and only on a terminal or in a notebook."""
    started = time.monotonic()
    watched = sys.stderr is not None and (sys.stderr.isatty() or "ipykernel" in sys.modules)
    bar = None

    def update(done: int) -> None:
        nonlocal bar
        is_long = time.monotonic() - started > _QUIET_SECONDS
        if bar is None and (show or (show is None and watched and is_long)):
            from rich.console import Console
            from rich.progress import Progress

            bar = stack.enter_context(Progress(console=Console(stderr=True), transient=watched))
            bar.add_task(title, total=total)
        if bar is not None:
            bar.update(bar.task_ids[0], completed=done)

    with ExitStack() as stack:
        update(0)
        yield update
        update(total)
