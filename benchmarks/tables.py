"""Results as Markdown."""

import platform
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import lagwise as lw
from lagwise.base.native import core
from lagwise.mcmc.sampling import available_cores

Case = TypeVar("Case")


@dataclass
class Table:
    title: str
    columns: list[str]
    rows: list[list[str]] = field(default_factory=list)
    failed: bool = False

    def add(self, *cells: object) -> None:
        """Also shows the row at once on standard error, since a table can take many minutes."""
        self.rows.append([figure(cell) if isinstance(cell, float) else str(cell) for cell in cells])
        print("  ".join(self.rows[-1]), file=sys.stderr, flush=True)

    def verdict(self, passed: bool) -> str:
        self.failed |= not passed
        return "passed" if passed else "FAILED"

    def __str__(self) -> str:
        lines = [self.columns, ["---"] * len(self.columns), *self.rows]
        return "\n".join([f"## {self.title}\n", *(f"| {' | '.join(line)} |" for line in lines)])


def figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def matching(cases: Mapping[str, Case], pattern: str) -> list[tuple[str, Case]]:
    return [(name, case) for name, case in cases.items() if re.search(pattern, name)]


def hardware() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"{model[1] if model else platform.machine()}, {available_cores()} cores. "
        f"Python {platform.python_version()}, lagwise {lw.__version__} for `{core.built_for}`."
    )
