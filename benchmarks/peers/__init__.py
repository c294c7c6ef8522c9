"""Runs other programs in their own environments, which are made on first use."""

import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

HERE = Path(__file__).resolve().parent
CACHE = HERE.parent / ".cache"
SAMPLERS = ("nutpie", "nutpie-low-rank", "numpyro", "stan")


@dataclass(frozen=True)
class Run:
    seconds: float
    draws: dict[str, NDArray[Any]]  # each (chain, draw, ...)
    divergences: int = 0


@dataclass
class Peers:
    given_python: Path | None
    given_conda: Path | None
    time_limit: float
    versions: set[str] = field(default_factory=set)

    def sample(self, sampler: str, model: str, data: dict[str, Any], **settings: Any) -> list[Run]:
        """One run for each of the `seeds` in `settings`, on one core, after one compilation."""
        prefix = self._in_conda if sampler == "stan" else []
        with tempfile.NamedTemporaryFile() as exchange:
            path = Path(exchange.name)
            path.write_bytes(pickle.dumps((sampler, model, data, settings)))
            self._call([*prefix, self._python, HERE / "programs" / "sample.py", path, CACHE])
            version, runs = pickle.loads(path.read_bytes())
        self.versions.add(version)
        return [Run(*run) for run in runs]

    def run_r(self, script: str, *arguments: object) -> dict[str, Any]:
        command = [*self._in_conda, "Rscript", HERE / "programs" / script, *map(str, arguments)]
        result = json.loads(self._call(command))
        self.versions.update(result.pop("versions"))
        return result

    def fit_r(self, script: str, cases: list[dict[str, Any]]) -> dict[str, Any]:
        """For a script that reads its data sets from a JSON file."""
        with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
            json.dump(cases, file)
            file.flush()
            return self.run_r(script, file.name)

    @cached_property
    def _python(self) -> Path:
        if self.given_python:
            return self.given_python
        python = CACHE / "python" / "bin" / "python"
        if not python.exists():
            _set_up([sys.executable, "-m", "venv", CACHE / "python"])
        _set_up([python, "-m", "pip", "install", "--quiet", "-r", HERE / "requirements.txt"])
        return python

    @cached_property
    def _in_conda(self) -> list[Any]:
        if not shutil.which("micromamba"):
            sys.exit("Stan and R come from conda-forge: put micromamba on the PATH.")
        prefix = self.given_conda or CACHE / "conda"
        if not (self.given_conda or (prefix / "bin" / "Rscript").exists()):
            _set_up(["micromamba", "create", "-yq", "-p", prefix, "-f", HERE / "environment.yml"])
        return ["micromamba", "run", "-p", prefix.absolute()]

    def _call(self, command: list[Any]) -> str:
        """In a process group of its own, so that a stopped peer leaves no chain running."""
        pipes: Any = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, process_group=0, **pipes) as process:
            try:
                output, errors = process.communicate(timeout=self.time_limit)
            except BaseException:
                os.killpg(process.pid, signal.SIGKILL)
                raise
        if process.returncode:
            raise RuntimeError(f"a peer failed:\n{errors[-4000:]}")
        return output


def _set_up(command: list[Any]) -> None:
    subprocess.run(command, check=True, stdout=sys.stderr)
