"""What a formula from a file may contain: nothing that can reach the system or run other code."""

import ast

import numpy as np

from lagwise.base.errors import DataError
from lagwise.formula.parsing import display

_SYNTAX = (
    *(ast.Attribute, ast.BinOp, ast.Call, ast.Compare, ast.Dict, ast.List, ast.Name),
    *(ast.Subscript, ast.Tuple, ast.UnaryOp),
)
_NUMPY = "arange array clip e inf interp linspace nan nan_to_num pi select where"
_SUMMARIES = """
    max mean median min nanmax nanmean nanmedian nanmin nanpercentile nanquantile nanstd percentile
    quantile std sum var
"""
_COLUMNS = "abs astype between eq fillna ge gt isin isna le lt map mask ne notna round T values"
_DATES = """
    day day_name day_of_week day_of_year dayofweek dayofyear days days_in_month dt hour isocalendar
    minute month month_name quarter total_seconds week weekday year
"""
_TEXT = "endswith lower startswith str strip upper"
_CONTRASTS = "diff helmert poly SAS sum treatment"
_ATTRIBUTES = frozenset(
    " ".join([_NUMPY, _SUMMARIES, _COLUMNS, _DATES, _TEXT, _CONTRASTS]).split()
    + [name for name, value in vars(np).items() if isinstance(value, np.ufunc)]
)


def require_allowed(node: ast.expr) -> None:
    """Check one node. Names need no check: they reach only columns and our own functions."""
    keywords = [keyword.arg for keyword in node.keywords] if isinstance(node, ast.Call) else []
    if (
        not isinstance(node, _SYNTAX)
        or (isinstance(node, ast.Attribute) and node.attr not in _ATTRIBUTES)
        or any(name is None or name.startswith("_") for name in keywords)
    ):
        raise DataError(
            f"a formula loaded from a file may not contain {display(ast.unparse(node))}; "
            "to predict with it, compute that part as a column and fit again"
        )
