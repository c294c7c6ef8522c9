"""Splits a formula into its outcome, terms and offsets."""

import ast
import keyword
import re
import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

import formulaic
from formulaic import SimpleFormula
from formulaic.errors import FormulaicError
from formulaic.parser.types import Factor, Term

_ALIAS = re.compile(r"_column_([0-9a-f]+)_")
RANDOM = "intercepts"  # `(1 | a:b)` is read as a call of this, with the arguments a and b
STRING = r""""[^"]*"|'[^']*'"""


@dataclass(frozen=True)
class Formula:
    """Each expression is Python source, in which awkward column names are aliases."""

    outcome: str | None
    terms: tuple[tuple[str, ...], ...]  # the factors of each
    offsets: tuple[str, ...]
    intercept: bool

    @property
    def factors(self) -> list[str]:
        return list(dict.fromkeys(factor for term in self.terms for factor in term))

    @property
    def expressions(self) -> list[str]:
        """All of the right side."""
        return [*self.factors, *self.offsets]

    def split(self, functions: Collection[str]) -> tuple[list[str], "Formula"]:
        """The calls of these functions, and the formula without them."""
        taken = [t for t in self.terms if any(called_function(f) in functions for f in t)]
        for term in (term for term in taken if len(term) > 1):
            name = next(name for name in map(called_function, term) if name in functions)
            hint = "; dl(x, by=column) gives a curve for each subgroup" * (name == "dl")
            raise ValueError(
                f"{display(':'.join(term))}: {name}() cannot be part of an interaction{hint}"
            )
        for expression in (self.outcome or "0", *self.expressions):
            _, *nodes = ast.walk(ast.parse(expression, mode="eval").body)
            levels = (n.value for n in nodes if isinstance(n, ast.keyword) and n.arg == "vary")
            maps = [each for each in levels if without_map(each) is not each]
            for node in (each for each in nodes if each not in maps):
                if isinstance(node, ast.Call) and (name := ast.unparse(node.func)) in functions:
                    raise ValueError(f"{display(expression)}: {name}() must be a term by itself")
        rest = tuple(term for term in self.terms if term not in taken)
        return [term[0] for term in taken], replace(self, terms=rest)


def alias(name: str) -> str:
    return f"_column_{name.encode().hex()}_"


def display(text: str) -> str:
    """Put the column names back."""
    return _ALIAS.sub(lambda match: bytes.fromhex(match[1]).decode(), text)


def hide_awkward_names(formula: str, columns: Collection[str], functions: Collection[str]) -> str:
    """Alias names in backticks, and column names that Python would misread, such as `pm2.5`."""
    spellings: Mapping[str, str] = {unicodedata.normalize("NFC", name): name for name in columns}
    awkward = [
        spelling
        for spelling, name in spellings.items()
        if (
            re.fullmatch(r"[\w. ]*[^\W\d][\w. ]*", spelling)
            and not (name.isascii() and name.isidentifier())
        )
        or keyword.iskeyword(name)
        or name in functions
    ]
    bare = "|".join(map(re.escape, sorted(awkward, key=len, reverse=True))) or "(?!)"
    quoted = rf"`([^`]+)`|(?<![\w.])Q\(\s*({STRING})\s*\)"
    pattern = rf"{quoted}|{STRING}|(?<![\w.])({bare})(?![\w.]|\s*\(|\s*=[^=])"

    def hidden(match: re.Match[str]) -> str:
        name = match[1] or match[3] or (match[2] or "")[1:-1]
        return alias(spellings.get(name, name)) if name else match[0]

    return re.sub(pattern, hidden, unicodedata.normalize("NFC", formula))


def argument(call_source: str, name: str, place: int | None = None) -> ast.expr:
    """An argument of a call, given by name or by place, or else the constant None."""
    call = ast.parse(call_source, mode="eval").body
    assert isinstance(call, ast.Call)
    named = [keyword.value for keyword in call.keywords if keyword.arg == name]
    placed = [] if place is None else call.args[place : place + 1]
    return [*named, *placed, ast.Constant(None)][0]


def without_map(node: ast.expr) -> ast.expr:
    """The `area` of `spatial(area, edges)`, or else the expression itself."""
    is_map = isinstance(node, ast.Call) and ast.unparse(node.func) == "spatial"
    return argument(ast.unparse(node), "area", 0) if is_map else node


def factor_column(expression: str) -> str:
    """The `g` of `C(g, ...)`, or the expression itself, as the user wrote it."""
    if called_function(expression) == "C":
        expression = ast.unparse(argument(expression, "values", 0))
    return display(expression)


def called_function(expression: str) -> str | None:
    node = ast.parse(expression, mode="eval").body
    return ast.unparse(node.func) if isinstance(node, ast.Call) else None


@lru_cache(maxsize=256)  # many sites are fitted with one formula
def parse(formula: str, *, with_outcome: bool) -> Formula:
    """Parse a formula whose awkward names are already hidden."""
    shown = display(formula)
    try:
        parsed = formulaic.Formula(without_bars(formula))
    except (FormulaicError, SyntaxError) as error:
        reason = display(str(error).splitlines()[0])
        raise ValueError(f"cannot read the formula {shown!r}: {reason}") from None
    left, right = getattr(parsed, "lhs", None), getattr(parsed, "rhs", parsed)
    if not isinstance(right, SimpleFormula) or (left is not None) != with_outcome:
        form = "outcome ~ dl(exposure, 30) + covariates" if with_outcome else "~ covariates"
        raise ValueError(f"the formula {shown!r} must have the form {form!r}")
    outcome = None
    if left is not None:
        if not isinstance(left, SimpleFormula) or [len(term.factors) for term in left] != [1]:
            raise ValueError(
                f"the formula {shown!r} must have one outcome; arithmetic goes in I(...)"
            )
        outcome = _expressions(left[0])[0]

    terms = tuple(_expressions(term) for term in right if term != "1")
    offsets, rest = Formula(outcome, terms, (), any(t == "1" for t in right)).split(["offset"])
    return replace(rest, offsets=tuple(offsets))


def without_bars(formula: str) -> str:
    """With a call in the place of each `(1 | ...)`. Inside a call, a bar is Python's."""
    opened: list[int | None] = []  # the places of the brackets that only group
    bar = None
    for token in re.finditer(rf"{STRING}|\w?\s*\(|[][{{}})|]", formula):
        if token[0][-1] in "([{":
            opened.append(token.end() if token[0].strip() == "(" else None)
        elif token[0] == "|" and opened and None not in opened:
            bar = bar or (token.start(), len(opened))
        elif token[0] == ")" and bar and bar[1] == len(opened):
            calls = _random_calls(formula[opened[-1] : bar[0]], formula[bar[0] + 1 : token.start()])
            return formula[: opened[-1]] + calls + ")" + without_bars(formula[token.end() :])
        elif token[0] in ")]}":
            del opened[-1:]
    return formula


def _random_calls(left: str, right: str) -> str:
    if left.strip() != "1" or "|" in right or not right.strip():
        raise ValueError(
            f"({display(left)}|{display(right)}): only random intercepts, such as (1 | group), are "
            "supported. dl(x, vary=group) and s(x, by=group) give each group a curve"
        )
    terms = parse(right, with_outcome=False).terms
    return " + ".join(f"{RANDOM}({', '.join(term)})" for term in terms)


def _expressions(term: Term) -> tuple[str, ...]:
    for factor in term.factors:
        if factor.eval_method is Factor.EvalMethod.LITERAL:
            raise ValueError(f"{display(str(term))}: wrap arithmetic in I(...)")
    # A bare name that Python cannot read, such as `pm2.5`, is a column that the table lacks.
    return tuple(
        alias(factor.expr)
        if factor.eval_method is Factor.EvalMethod.LOOKUP
        and not all(part.isidentifier() for part in factor.expr.split("."))
        else factor.expr
        for factor in term.factors
    )
