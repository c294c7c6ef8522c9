"""The order in which a site's files follow one another."""

import re

from lagwise.tables.date_text import MONTHS


def in_counting_order(name: str) -> tuple[str, list[str | float], str]:
    """A key by which `month=2` precedes `month=10`, `part-2` `part-10`, and `Mar` `Apr`."""
    column, _, value = name.rpartition("=")
    value = str(MONTHS.get(value.lower(), value))
    if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", value):
        return column, ["", float(value), ""], name
    pieces = re.split(r"([0-9]+)", value)
    return column, [float(piece) if odd % 2 else piece for odd, piece in enumerate(pieces)], name
