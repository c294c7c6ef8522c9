"""Results that have a line for each row of the user's file."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

    from lagwise.api.fit import Fit


def with_keys(result: "pd.DataFrame", fit: "Fit", table: "pd.DataFrame") -> "pd.DataFrame":
    """After the table's own group and time, so that a spreadsheet can match them."""
    from lagwise.tables.keys import key_columns

    model = fit.data.model
    for name in reversed(key_columns(model.group, table) + key_columns(model.time, table)):
        if name in table:
            result.insert(0, name, table[name], allow_duplicates=True)
    return result.rename_axis(str(table.index.name or "row"))


def held_keys(fit: "Fit") -> "pd.DataFrame":
    """Those of the rows that a saved fit used, by their positions from 0."""
    import pandas as pd

    from lagwise.results.fitted_rows import with_rows

    design, model, keys = with_rows(fit.data, "fitted").design, fit.data.model, {}
    if model.time and design.times is not None:
        keys[model.time] = design.local_times
    if model.group and design.groups is not None:
        keys[model.group] = [design.group_names[group] for group in design.groups]
    return pd.DataFrame(keys, design.positions).reindex(range(design.rows.total))
