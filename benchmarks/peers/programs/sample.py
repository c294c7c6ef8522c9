"""Runs in the peers' Python. Reads a request from a file, and replaces it with the results."""

import os
import pickle
import sys
from importlib import import_module
from pathlib import Path

if __name__ == "__main__":
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    exchange, cache = map(Path, sys.argv[1:])
    sampler, model, data, settings = pickle.loads(exchange.read_bytes())
    if sampler.endswith("-low-rank"):
        sampler, settings = sampler.removesuffix("-low-rank"), {**settings, "low_rank": True}
    program = import_module(f"with_{sampler}")
    runs = list(program.sample(model, data, cache=cache, **settings))
    exchange.write_bytes(pickle.dumps((program.VERSION, runs)))
