"""Which columns and which of the caller's variables a model reads. Workers get nothing else."""

import ast
import pickle
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

from lagwise.formula.functions import BUILTINS, FUNCTION_NAMES
from lagwise.formula.parsing import display, hide_awkward_names, parse
from lagwise.formula.recipe import is_plain
from lagwise.formula.specification import Specification
from lagwise.formula.syntax import free_names
from lagwise.tables.keys import key_columns
from lagwise.terms.term import CALLS

_Chain = list[ast.Attribute | ast.Subscript]  # the steps of such as `settings["lags"].longest`


@dataclass
class Reads:
    """`constants` has the values that are read, by their text, and `unknown` the names that are
    neither columns nor variables."""

    columns: set[str] = field(default_factory=set)
    variables: dict[str, Any] = field(default_factory=dict)
    constants: dict[str, Any] = field(default_factory=dict)
    unknown: list[str] = field(default_factory=list)

    def packed_variables(self) -> dict[str, bytes]:
        """Pickled, for any executor to send."""
        import cloudpickle

        packed = {}
        for name, value in self.variables.items():
            try:
                packed[name] = cloudpickle.dumps(value)
            except (TypeError, pickle.PicklingError) as error:
                raise ValueError(f"{name!r} cannot be sent to the workers: {error}") from None
        return packed


def find_reads(
    specification: Specification, subset: Any, columns: Collection[str], scope: Mapping[str, Any]
) -> Reads:
    """Names are looked up as `Evaluator` does it."""
    spec = specification
    keys = *key_columns(spec.time, columns), *key_columns(spec.group, columns)
    named = [*keys, spec.trials, spec.weights, spec.robust, *spec.strata]
    reads = Reads(columns={name for name in named if isinstance(name, str)})
    chains: dict[str, list[_Chain]] = defaultdict(list)
    for tree in _expressions(spec, subset, columns):
        parents = {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}
        free = free_names(tree)
        for node in ast.walk(tree):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                reads.columns.add(node.value)  # as in dl("x", by="sex")
            if not isinstance(node, ast.Name) or node.id not in free:
                continue
            name, is_called = display(node.id), getattr(parents.get(node), "func", None) is node
            if node.id in FUNCTION_NAMES:
                if not is_called and node.id in scope and is_plain(scope[node.id]):
                    chains[node.id].append([])  # as in dl(x, lag)
            elif name in columns and not is_called:
                reads.columns.add(name)
            elif node.id in scope and not (is_called and node.id in CALLS):
                chains[node.id].append(_chain(node, parents))
            elif not is_called and node.id not in BUILTINS:
                reads.unknown.append(name)
    for name, uses in chains.items():
        reads.variables[name] = _parts(scope[name], name, uses, reads.constants)
    return reads


def _expressions(spec: Specification, subset: Any, columns: Collection[str]) -> Iterator[ast.expr]:
    def hide(text: Any) -> str:
        return hide_awkward_names(text, columns, FUNCTION_NAMES)

    formulas = [parse(hide(spec.formula), with_outcome=True)]
    if spec.side_formula is not None:
        formulas.append(parse(hide(spec.side_formula), with_outcome=False))
    texts = [text for f in formulas for text in (f.outcome, *f.expressions) if text]
    others = [spec.trials, spec.weights, spec.robust, *spec.strata]
    texts += [hide(text) for text in others if isinstance(text, str) and text not in columns]
    texts += [hide(subset)] if isinstance(subset, str) else []
    for text in texts:
        try:
            yield ast.parse(text.strip(), mode="eval").body
        except SyntaxError as error:
            raise ValueError(f"cannot read {display(text)!r}: {error.msg}") from None


def _chain(node: ast.AST, parents: Mapping[ast.AST, ast.AST]) -> _Chain:
    """The fixed keys and attributes that follow a name. A method needs its whole object."""
    parent = parents.get(node)
    if not isinstance(parent, ast.Attribute | ast.Subscript) or parent.value is not node:
        return []
    is_method = isinstance(parent, ast.Attribute) and (
        getattr(parents.get(parent), "func", None) is parent
    )
    if is_method or (isinstance(parent, ast.Subscript) and type(parent.slice) is not ast.Constant):
        return []
    return [parent, *_chain(parent, parents)]


class _Parts:
    """Stands for an object, with only the items and attributes that were read."""

    def __init__(self) -> None:
        self.__items: dict[Any, Any] = {}

    def __setitem__(self, key: Any, value: Any) -> None:
        self.__items[key] = value

    def __getitem__(self, key: Any) -> Any:
        return self.__items[key]


def _parts(value: Any, text: str, chains: list[_Chain], constants: dict[str, Any]) -> Any:
    if not all(chains) or isinstance(value, ModuleType):
        constants[text] = value
        return value
    following: dict[str, list[_Chain]] = defaultdict(list)
    for chain in chains:
        following[ast.unparse(chain[0])].append(chain)
    parts = _Parts()
    for text, same in following.items():
        step, rests = same[0][0], [chain[1:] for chain in same]
        with suppress(LookupError, AttributeError, TypeError):  # the worker meets the same fault
            if isinstance(step, ast.Attribute):
                setattr(parts, step.attr, _parts(getattr(value, step.attr), text, rests, constants))
            else:
                key = ast.literal_eval(step.slice)
                parts[key] = _parts(value[key], text, rests, constants)
    return parts
