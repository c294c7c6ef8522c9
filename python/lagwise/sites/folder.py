"""The files of a run: its seed and model, and a fit and a small summary for each finished site.

The summary's file ends in a hash of both files, so a site is finished when that hash is right.
"""

import hashlib
import json
import re
from dataclasses import dataclass
from pathlib import Path

from lagwise.base.atomic import replacing
from lagwise.base.errors import DataError
from lagwise.pooling.summaries import SiteSummary
from lagwise.results.posterior import RegressionPosterior
from lagwise.sites.model_record import ModelRecord
from lagwise.storage.netcdf import file_image, read
from lagwise.tables.levels import Level

_FIT_NAME = re.compile(r"\w+-[0-9a-f]{12}\.nc")
_HASH_BYTES = hashlib.sha256().digest_size


@dataclass(frozen=True)
class Folder:
    root: Path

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

    def last_model(self) -> ModelRecord | None:
        try:
            return dict(json.loads(self._run.read_bytes())["model"])
        except (FileNotFoundError, ValueError, LookupError, TypeError):
            return None

    def record(self, seed: int, model: ModelRecord) -> None:
        self.root.mkdir(parents=True, exist_ok=True)
        with replacing(self._run) as scratch:
            scratch.write_text(json.dumps({"seed": seed, "model": model}, indent=2) + "\n")

    def forget(self) -> None:
        self._run.unlink(missing_ok=True)

    def require_visible(self) -> None:
        if not self.is_started:
            raise DataError(f"this worker cannot see {self.root}; out= must be on a shared disk")

    def fit_path(self, site: Level) -> Path:
        """Any name gives a safe file of its own, even where case is ignored."""
        readable = re.sub(r"[^A-Za-z0-9]+", "_", str(site))[:60].strip("_") or "site"
        return self.root / f"{readable}-{hashlib.sha256(str(site).encode()).hexdigest()[:12]}.nc"

    def fit_paths(self) -> list[Path]:
        return sorted(path for path in self.root.glob("*.nc") if _FIT_NAME.fullmatch(path.name))

    def finished(self, site: Level, fingerprint: str) -> SiteSummary | None:
        """The summary, if the site was fitted to the same data in the same way and is whole."""
        path = self.fit_path(site)
        try:
            content = _summary_path(path).read_bytes()
            with path.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256")
            digest.update(content[:-_HASH_BYTES])
            if digest.digest() != content[-_HASH_BYTES:]:
                return None
            summary: SiteSummary = read(_summary_path(path))
        except (FileNotFoundError, DataError):
            return None
        return summary if summary.fingerprint == fingerprint else None

    def write(self, site: Level, fit: RegressionPosterior, summary: SiteSummary) -> None:
        path, whole, small = self.fit_path(site), file_image(fit), file_image(summary)
        (digest := hashlib.sha256(whole)).update(small)
        # The run has tidied the folder, which may be too large to list for each site.
        with (
            replacing(_summary_path(path), tidy=False) as summary_scratch,
            replacing(path, tidy=False) as fit_scratch,
        ):
            fit_scratch.write_bytes(whole)
            summary_scratch.write_bytes(bytes(small) + digest.digest())  # HDF5 ignores the end

    def read(self, site: Level, fingerprint: str) -> RegressionPosterior:
        fit: RegressionPosterior = read(self.fit_path(site))
        if self.finished(site, fingerprint) is None:
            raise DataError(
                f"another run has replaced {self.fit_path(site)}, or it is damaged; "
                "call fit_many again"
            )
        return fit

    def remove_sites(self) -> None:
        for path in self.fit_paths():
            _summary_path(path).unlink(missing_ok=True)
            path.unlink()

    def take(self, site: Level, other: "Folder") -> None:
        source, target = other.fit_path(site), self.fit_path(site)
        source.replace(target)
        _summary_path(source).replace(_summary_path(target))


def _summary_path(fit_path: Path) -> Path:
    return fit_path.with_suffix(".summary.nc")
