"""The options that every plot takes."""

from typing import Any, TypedDict


class Drawing(TypedDict, total=False):
    """Where a plot is drawn, and how it is labelled.

    Attributes:
        ax: Matplotlib axes to draw on: one for each panel, or one for each main panel, which is the
            first. A second curve on the same axes gets another colour.
        panel: Draw only the panels of this kind, such as `"cumulative"`.
        xlabel: Replaces the label of each horizontal axis.
        ylabel: The same for each vertical axis.
        title: Replaces each panel's title. `""` leaves none.
        label: Names the curve in a legend.
    """

    ax: Any
    panel: str | None
    xlabel: str | None
    ylabel: str | None
    title: str | None
    label: str | None
