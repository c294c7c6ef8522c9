"""Writes a file whole or not at all.

The writer holds `.lagwise-*.lock` for as long as its `.lagwise-*.part` exists. The system frees a
lock when its process dies, so a part whose lock is free was abandoned.
"""

import os
import secrets
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from lagwise.base.errors import DataError

_SECONDS_TO_LOCK = 60  # a writer creates its lock file an instant before it holds it


@contextmanager
def replacing(path: str | os.PathLike[str], *, tidy: bool = True) -> Iterator[Path]:
    """Gives a scratch file, which takes the place of `path` if the block succeeds.

    `tidy` first removes the folder's abandoned scratch files, at the cost of listing it.
    """
    target = Path(path).expanduser().resolve()
    scratch = target.with_name(f".lagwise-{secrets.token_hex(8)}.part")
    try:
        target.parent.stat()  # or else the lock would create the folder
        if tidy:
            remove_abandoned(target.parent)
        with _owning(scratch):
            scratch.touch(exist_ok=False)
            if target.is_file():
                shutil.copymode(target, scratch)
            yield scratch
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
            scratch.replace(target)
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None


@contextmanager
def replacing_together(folder: Path, names: Iterable[str]) -> Iterator[dict[str, Path]]:
    """Scratch files for a set of results, none of which is replaced unless all were written. A
    second writer to the folder is refused meanwhile."""
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        try:
            stack.enter_context(_owning(folder / ".lagwise-results.part"))
        except Timeout:
            raise DataError(f"another run is writing to {folder}") from None
        yield {name: stack.enter_context(replacing(folder / name)) for name in names}


def remove_abandoned(folder: Path, seconds: float = _SECONDS_TO_LOCK) -> None:
    """A lock with no scratch file is left until it is `seconds` old."""
    for path in folder.glob(".lagwise-*"):
        with suppress(OSError):  # its writer is alive, has just finished, or is another user
            is_old = time.time() - path.stat().st_mtime >= seconds
            if path.suffix == ".part" or (path.suffix == ".lock" and is_old):
                with _owning(path.with_suffix(".part")):
                    pass


@contextmanager
def _owning(scratch: Path) -> Iterator[None]:
    """Removes the scratch file and its lock at the end. Raises if another writer has them."""
    lock = FileLock(lock_path := scratch.with_suffix(".lock"), timeout=0)
    lock.acquire()
    try:
        yield
    finally:
        try:
            scratch.unlink(missing_ok=True)
        finally:
            lock.release()
            with suppress(OSError):  # another process may be testing it, and will remove it
                lock_path.unlink()
