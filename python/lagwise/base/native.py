"""Loads the build of the C++ core that suits this processor."""

import os
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType


def _load() -> ModuleType:
    portable = import_module("lagwise._core")
    modules = {
        name: "lagwise._core" if name == "baseline" else f"lagwise._core_{name}"
        for name in portable.instruction_sets()
    }
    usable = [name for name, module in modules.items() if find_spec(module)]
    chosen = os.environ.get("LAGWISE_INSTRUCTION_SET") or usable[0]
    if chosen not in usable:
        raise ImportError(
            f"LAGWISE_INSTRUCTION_SET is {chosen!r}, but this machine runs only {', '.join(usable)}"
        )
    return import_module(modules[chosen])


core = _load()
