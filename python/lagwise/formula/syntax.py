"""Reads and rewrites the syntax trees of a formula's expressions."""

import ast
import copy
from typing import Any


def name_called(node: ast.expr) -> str | None:
    function = getattr(node, "func", None)
    return getattr(function, "id", None) or getattr(function, "attr", None)


def free_names(node: ast.expr) -> set[str]:
    used: set[str] = set()
    bound: set[str] = set()
    for part in ast.walk(node):
        if isinstance(part, ast.arg):
            bound.add(part.arg)
        elif isinstance(part, ast.Name):
            (bound if isinstance(getattr(part, "ctx", None), ast.Store) else used).add(part.id)
    return used - bound


def is_label_in(child: ast.expr, parent: ast.expr) -> bool:
    """A column inside C(...), by= or vary=, or matched against text, keeps its text."""
    if isinstance(parent, ast.Compare):
        sides = [parent.left, *parent.comparators]
        return any(isinstance(getattr(side, "value", None), str) for side in sides)
    if isinstance(parent, ast.Call):
        is_subgroup = any(k.arg in ("by", "vary") and k.value is child for k in parent.keywords)
        return is_subgroup or (name_called(parent) == "C" and child in parent.args[:1])
    return getattr(parent, "attr", None) in ("str", "isin", "map")


def with_operands(node: Any, bind: Any) -> Any:
    """A copy of the node in which each operand has been through `bind`."""

    def replace(part: Any) -> Any:
        if isinstance(part, list):
            return [replace(item) for item in part]
        if isinstance(part, ast.keyword | ast.Starred | ast.Slice) or (
            isinstance(part, ast.Tuple) and any(isinstance(item, ast.Slice) for item in part.elts)
        ):
            return with_operands(part, bind)
        return bind(part) if isinstance(part, ast.expr) else part

    result = copy.copy(node)
    for field, part in ast.iter_fields(node):
        setattr(result, field, replace(part))
    return result
