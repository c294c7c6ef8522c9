"""The folder of `out=`: the run's seed, and two files for each finished site.

The fit is written first and the small summary last, so a site is finished when it has a summary.
"""

import hashlib
import json
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

from lagwise.design.levels import Level
from lagwise.errors import DataError
from lagwise.results.fit import Fit
from lagwise.sites.summaries import SiteSummary
from lagwise.storage.atomic import replacing
from lagwise.storage.netcdf import load, save


@dataclass(frozen=True)
class Folder:
    root: Path

    @staticmethod
    def at(path: str | os.PathLike[str]) -> "Folder":
        return Folder(Path(path).expanduser().absolute() / "sites")

    @property
    def _run(self) -> Path:
        return self.root / "run.json"

    @property
    def is_started(self) -> bool:
        return self._run.exists()

    def last_seed(self) -> int | None:
        try:
            return int(json.loads(self._run.read_bytes())["seed"])
        except FileNotFoundError:
            return None
        except (ValueError, LookupError, TypeError) as error:
            raise DataError(f"{self._run} is damaged ({error}); give the run's seed=") from None

    def start(self, seed: int) -> None:
        self.root.mkdir(parents=True, exist_ok=True)
        with replacing(self._run) as scratch:
            scratch.write_text(json.dumps({"seed": seed}) + "\n")

    def require_visible(self) -> None:
        if not self.is_started:
            raise DataError(f"this worker cannot see {self.root}; out= must be on a shared disk")

    def fit_path(self, site: Level) -> Path:
        """Any name gives a safe file of its own, even where case is ignored."""
        readable = re.sub(r"[^A-Za-z0-9]+", "_", str(site))[:60].strip("_") or "site"
        return self.root / f"{readable}-{hashlib.sha256(str(site).encode()).hexdigest()[:12]}.nc"

    def _summary_path(self, site: Level) -> Path:
        return self.fit_path(site).with_suffix(".summary.nc")

    def finished(self, site: Level, fingerprint: str) -> SiteSummary | None:
        """The summary, if the site was fitted to the same data in the same way and is whole."""
        try:
            summary, size = load(self._summary_path(site)), self.fit_path(site).stat().st_size
        except (FileNotFoundError, DataError):
            return None
        is_ours = isinstance(summary, SiteSummary)
        same = is_ours and (summary.fingerprint, summary.file_size) == (fingerprint, size)
        return summary if same else None

    def write(self, site: Level, fit: Fit, summary: SiteSummary) -> None:
        self._summary_path(site).unlink(missing_ok=True)
        save(fit, path := self.fit_path(site))
        save(replace(summary, file_size=path.stat().st_size), self._summary_path(site))

    def read(self, site: Level, fingerprint: str) -> Fit:
        fit: Fit = load(self.fit_path(site))
        if self.finished(site, fingerprint) is None:
            raise DataError(f"another run has replaced {self.fit_path(site)}; call fit_many again")
        return fit
