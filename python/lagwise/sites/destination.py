"""`out=` belongs to one run at a time, and holds one model."""

import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from lagwise.base.atomic import remove_abandoned
from lagwise.base.errors import DataError
from lagwise.sites.folder import Folder
from lagwise.sites.model_record import ModelRecord, first_difference, record_of_fit
from lagwise.storage.netcdf import read
from lagwise.tables.levels import Level

# What the command line writes beside the sites.
STATUS, STATUS_COLUMNS = "sites.csv", ["status", "rows", "file", "cause"]
_TABLES = [f"{name}.csv" for name in ("summary", "curve", "cumulative", "response", "totals")]
_TABLES += ["critical_windows.csv", "window.csv", "burden.csv"]
POOLED_FILES = [*_TABLES, "fit.nc", "forest.png", "report.html"]
POOLED = [f"pooled/{name}" for name in POOLED_FILES]


def sites_folder(out: str | os.PathLike[str]) -> Folder:
    return Folder(Path(out).expanduser().absolute() / "sites")


@contextmanager
def locked(out: str | os.PathLike[str] | None, overwrite: bool) -> Iterator["Destination | None"]:
    """The system frees the lock if the process dies."""
    if out is None:
        yield None
        return
    folder = sites_folder(out)
    folder.root.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder.root / ".lock").acquire(timeout=0)
    except Timeout:
        raise DataError(
            f"another run is writing to {os.fspath(out)}; wait for it, or choose another folder"
        ) from None
    with held:
        destination = Destination(folder.root.parent, folder, overwrite)
        for place in (destination.out, destination.out / "pooled", folder.root):
            remove_abandoned(place)
        try:
            yield destination
        finally:
            remove_abandoned(folder.root, 0)  # a worker's failure stops the others as they write


@dataclass(frozen=True)
class Destination:
    out: Path
    folder: Folder
    overwrite: bool

    def start(self, seed: int, model: ModelRecord) -> Folder:
        """Where the workers write. Another model's results stay until the new ones are complete."""
        difference = self._difference(model)
        if difference and not self.overwrite:
            raise DataError(
                f"{self.out} holds the results of another model: {difference}. Choose another "
                "folder, or replace them with --overwrite (overwrite=True in Python)"
            )
        working = Folder(self.folder.root / ".next") if difference else self.folder
        if difference or not (working.is_started and working.fit_paths()):
            working.record(seed, model)
        return working

    def finish(
        self, working: Folder, seed: int, model: ModelRecord, fitted: Collection[Level]
    ) -> None:
        if not fitted:
            if not working.fit_paths():
                working.forget()
        elif working == self.folder:
            self.folder.record(seed, model)
        else:
            # In this order, an interruption never leaves two models in the folder.
            self._remove_command_results()
            self.folder.remove_sites()
            self.folder.record(seed, model)
            for site in fitted:
                self.folder.take(site, working)
            shutil.rmtree(working.root)

    def remove_pooled(self) -> None:
        for name in POOLED:
            (self.out / name).unlink(missing_ok=True)

    def _remove_command_results(self) -> None:
        """Unless the command line wrote the status, files of those names are the user's own."""
        with suppress(FileNotFoundError, IsADirectoryError):
            header = (self.out / STATUS).read_bytes().partition(b"\n")[0].strip()
            if header.endswith(",".join(STATUS_COLUMNS).encode()):
                self.remove_pooled()
                (self.out / STATUS).unlink()

    def _difference(self, model: ModelRecord) -> str | None:
        paths = self.folder.fit_paths()
        if paths and (kept := self.folder.last_model()):
            return first_difference(kept, model)
        for path in paths:
            with suppress(DataError):  # a damaged fit is no result
                if difference := first_difference(record_of_fit(read(path), model), model):
                    return difference
        return None
