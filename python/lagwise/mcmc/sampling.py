"""How long to sample, with which seed and on how many threads."""

import os
import secrets
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from lagwise.base import limits
from lagwise.base.errors import whole_number
from lagwise.base.notes import Note
from lagwise.base.progress import progress_bar
from lagwise.base.records import saved
from lagwise.mcmc.extension import Extension, Watched, may_extend


class SamplingOptions(TypedDict, total=False):
    """The keyword arguments of every fitting call."""

    chains: int
    draws: int
    warmup: int | None
    seed: int | None
    threads: int | None
    progress: bool | None
    sampler: str | None
    check: bool
    keep_warmup: bool


@dataclass(frozen=True)
class Run:
    """What the core reads."""

    seeds: list[list[int]]
    warmup: int
    draws: int
    threads: int
    on_progress: Callable[[int], None]
    extension: Extension | None = None

    def notes(self) -> list[Note]:
        return self.extension.notes() if self.extension else []


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


@saved("sampling", "chains draws warmup seed threads progress sampler check keep_warmup")
@dataclass(frozen=True)
class Sampling:
    """Checked settings. The seed is always known, so that any fit can be repeated."""

    chains: int
    draws: int
    warmup: int
    seed: int
    threads: int
    progress: bool | None
    sampler: str
    check: bool
    keep_warmup: bool

    @staticmethod
    def of(options: SamplingOptions, warmups: dict[str, int]) -> "Sampling":
        """`warmups` has the model's samplers, the default first, each with its usual warm-up."""
        if unknown := options.keys() - SamplingOptions.__optional_keys__:
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        sampler = options.get("sampler") or next(iter(warmups))
        if not isinstance(sampler, str) or sampler not in warmups:
            raise ValueError(f"sampler must be one of {', '.join(warmups)}, not {sampler!r}")

        def number(name: str, default: int, least: int, most: int) -> int:
            value = options.get(name)
            return whole_number(default if value is None else value, name, least, most)

        return Sampling(
            chains=number("chains", 4, 1, limits.CHAINS),
            draws=number("draws", 1000, 1, limits.DRAWS),
            warmup=number("warmup", warmups[sampler], 0, limits.DRAWS),
            seed=number("seed", secrets.randbits(32), 0, 2**128),
            threads=number("threads", available_cores(), 1, limits.THREADS),
            progress=options.get("progress"),
            sampler=sampler,
            check=bool(options.get("check", True)),
            keep_warmup=bool(options.get("keep_warmup", False)),
        )

    @contextmanager
    def run(self, parameters: int, watched: Watched | None = None) -> Iterator[Run]:
        """Shows progress while the block runs. `parameters` is about how many each draw stores.
        The chains run on if one of the `watched` parameters mixes slowly."""
        iterations = self.chains * (self.warmup + self.draws)
        limits.require_storable(
            iterations * parameters, f"{iterations:,} iterations", "ask for fewer draws or chains"
        )
        streams = np.random.SeedSequence(self.seed).spawn(self.chains)
        seeds = [stream.generate_state(8).tolist() for stream in streams]
        extension = None
        if watched and may_extend(self.chains, self.draws):
            extension = Extension(watched, self.warmup)
        with progress_bar("Sampling", iterations, self.progress) as update:
            yield Run(seeds, self.warmup, self.draws, self.threads, update, extension)
