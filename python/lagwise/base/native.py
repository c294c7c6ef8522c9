"""Loads the build of the C++ core that suits this processor."""

import os
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType


def usable_builds() -> dict[str, str]:
    """The module of each instruction set that is built and that runs here, best first."""
    first = import_module("lagwise._core")
    modules = {
        name: "lagwise._core" if name == first.built_for else f"lagwise._core_{name}"
        for name in first.instruction_sets()
    }
    return {name: module for name, module in modules.items() if find_spec(module)}


def _load() -> ModuleType:
    usable = usable_builds()
    chosen = os.environ.get("LAGWISE_INSTRUCTION_SET") or next(iter(usable))
    if chosen not in usable:
        raise ImportError(
            f"LAGWISE_INSTRUCTION_SET is {chosen!r}, but this installation runs only "
            f"{', '.join(usable)} here"
        )
    return import_module(usable[chosen])


core = _load()
