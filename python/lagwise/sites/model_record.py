"""A run's model as plain JSON, and whether a folder's model is the same."""

import json
import re
from collections.abc import Mapping
from dataclasses import MISSING, asdict, fields
from typing import Any

import numpy as np

from lagwise.formula.recipe import is_plain
from lagwise.formula.specification import Specification
from lagwise.results.posterior import Posterior

ModelRecord = dict[str, Any]

_SPACE_OUTSIDE_QUOTES = re.compile(r"""("[^"]*"|'[^']*'|`[^`]*`)|\s+""")
_LARGEST_CONSTANT = 1000  # a longer array is data


def model_record(
    specification: Specification, by: str, subset: Any, constants: Mapping[str, Any]
) -> ModelRecord:
    """`constants` are the caller's values that the model reads, by their text in it."""
    settings = {"by": by, "subset": subset if isinstance(subset, str) else None}
    return _as_json({**asdict(specification), **settings, "constants": _small(constants)})


def record_of_fit(fit: Posterior, asked: ModelRecord) -> ModelRecord:
    """For a folder that has no record. A fit knows only part of what was asked, and the rest is
    taken from `asked`."""
    found = asdict(fit.model) | ({"ar": asked["ar"]} if asked["ar"] == fit.plan.order else {})
    kept = _small(fit.recipe.constants)
    constants = {text: kept.get(text, value) for text, value in asked["constants"].items()}
    return _as_json({**asked, **found, "constants": constants})


def first_difference(kept: ModelRecord, asked: ModelRecord) -> str | None:
    """A setting that is newer than the record had its default then."""
    known = (field for field in fields(Specification) if field.default is not MISSING)
    kept = _as_json({field.name: field.default for field in known}) | kept
    for name in {**asked, **kept}:
        if _unspaced(was := kept.get(name)) != _unspaced(now := asked.get(name)):
            return f"{name} was {was!r}, and is now {now!r}"
    return None


def _small(constants: Mapping[str, Any]) -> dict[str, Any]:
    plain = {text: np.array(value, object) for text, value in constants.items() if is_plain(value)}
    return {text: value for text, value in plain.items() if value.size <= _LARGEST_CONSTANT}


def _as_json(record: Mapping[str, Any]) -> ModelRecord:
    def plain(value: Any) -> Any:
        return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)

    return dict(json.loads(json.dumps(record, default=plain), parse_constant=str))


def _unspaced(value: Any) -> Any:
    return _SPACE_OUTSIDE_QUOTES.sub(r"\1", value) if isinstance(value, str) else value
