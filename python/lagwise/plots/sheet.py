"""A plot is a sheet of named panels, which are drawn together or singly, on any axes."""

import re
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lagwise.plots.style import literal, new_figure

_MOST_IN_LEGEND = 8
_MOST_ROWS = 3
_LETTERS_PER_INCH, _NARROWEST = 12.5, 30


@dataclass(frozen=True)
class Panel:
    kind: str
    draw: Callable[[Axes], object]


@dataclass(frozen=True)
class Sheet:
    panels: Sequence[Panel | None]  # row by row, with None for a gap
    columns: int | None = None  # by default, a grid that is nearly square
    size: tuple[float, float] = (4.8, 3.4)  # of a panel, in inches
    shares_legend: bool = False
    usual: Sequence[Panel] | None = None  # those that are drawn unless `panel` names a kind

    @staticmethod
    def of_rows(rows: Sequence[Sequence[Panel]]) -> "Sheet":
        """A row for each term. Many terms make a grid of their first panels."""
        columns = max(map(len, rows))
        panels = [each for row in rows for each in (*row, *[None] * (columns - len(row)))]
        firsts = [row[0] for row in rows] if len(rows) > _MOST_ROWS else None
        return Sheet(panels, columns, usual=firsts)

    def figure(
        self,
        ax: Any = None,
        panel: str | None = None,
        label: str | None = None,
        title: str | None = None,
        **names: str | None,
    ) -> Figure:
        """The arguments are those of `api.drawing.Drawing`."""
        panels = self._of_kind(panel)
        if ax is None:
            figure, places = self._new_axes(panels, self.columns if panels is self.panels else None)
        else:
            places = _given_axes(ax)
            panels = self._for_axes(len(places), [*filter(None, panels)], panel)
            figure = _root(places[0])
        for each, axes in zip(filter(None, panels), places, strict=True):
            earlier = len(axes.lines)
            each.draw(axes)
            _wrap_long_names(axes)
            if self.shares_legend and ax is not None:
                _add_legend(axes, axes, fontsize="small")
            if label is not None and len(axes.lines) > earlier:
                axes.lines[earlier].set_label(label)
                axes.legend(frameon=False)
            if title is not None:
                axes.set_title(title, loc="left")
            axes.set(**{name: text for name, text in names.items() if text is not None})
        if self.shares_legend and ax is None:
            columns = 5 if len(places) > 1 else 2
            _add_legend(figure, places[0], loc="outside lower center", ncols=columns)
        return figure

    @property
    def _kinds(self) -> str:
        return ", ".join(dict.fromkeys(repr(each.kind) for each in self.panels if each))

    def _of_kind(self, kind: str | None) -> Sequence[Panel | None]:
        if kind is None:
            return self.usual or self.panels
        if not (found := [each for each in self.panels if each and each.kind == kind]):
            raise ValueError(f"panel must be one of {self._kinds}, not {kind!r}")
        return found

    def _for_axes(self, count: int, panels: list[Panel], kind: str | None) -> list[Panel]:
        """Axes that are too few for all get the main panels."""
        main = [each for each in panels if each.kind == panels[0].kind]
        if count not in (len(panels), len(main)):
            others = f", or choose a panel= among {self._kinds}" * (main != panels and not kind)
            sizes = " or ".join(map(str, sorted({len(main), len(panels)})))
            raise ValueError(
                f"ax= has {count} axes, and this plot needs {sizes}; ask for fewer terms, "
                f"parameters or groups{others}"
            )
        return panels if count == len(panels) else main

    def _new_axes(
        self, panels: Sequence[Panel | None], columns: int | None
    ) -> tuple[Figure, list[Axes]]:
        count = len(panels)
        columns = columns or (1 if self.columns == 1 else int(np.ceil(np.sqrt(count))))
        rows, (width, height) = -(-count // columns), self.size
        figure, grid = new_figure(rows, columns)
        shrunk = 1 if columns < 4 else 0.7
        figure.set_size_inches(shrunk * width * columns, shrunk * height * rows)
        places = [axes for axes, each in zip(grid.flat, panels, strict=False) if each]
        for axes in {*grid.flat} - {*places}:
            axes.remove()
        return figure, places


def _wrap_long_names(axes: Axes) -> None:
    """Matplotlib wraps only at spaces, and only at the figure's edge."""
    inches = np.array(axes.get_position().size) * _root(axes).get_size_inches()
    across, up = np.maximum(inches * _LETTERS_PER_INCH, _NARROWEST).astype(int)

    def wrapped(text: str, width: int) -> str:
        if len(text) > width:  # "95% interval" stays whole
            text = re.sub(r", (?=[\d.]+% interval$)", ",\n", text)
        lines = text.replace(r"\$", "$").splitlines()
        return literal("\n".join(textwrap.fill(line, width) for line in lines))

    if len(title := axes.get_title("left")) > across:
        axes.set_title(wrapped(title, across), loc="left", fontsize="medium")
    axes.set(xlabel=wrapped(axes.get_xlabel(), across + 10), ylabel=wrapped(axes.get_ylabel(), up))


def _given_axes(ax: Any) -> list[Axes]:
    places = [*np.ravel(np.array(ax, dtype=object))]
    if not places or not all(isinstance(each, Axes) for each in places):
        raise ValueError(f"ax takes Matplotlib's axes, or a list of them, not {type(ax).__name__}")
    return places


def _root(axes: Axes) -> Figure:
    figure: Any = axes.figure
    while not isinstance(figure, Figure):
        figure = figure.figure
    return figure


def _add_legend(owner: Axes | Figure, source: Axes, **place: Any) -> None:
    handles, labels = source.get_legend_handles_labels()
    if 0 < len(labels) <= _MOST_IN_LEGEND:
        for line in owner.legend(handles, labels, frameon=False, **place).get_lines():
            line.set_linewidth(2)
