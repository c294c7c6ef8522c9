"""Remarks, kept as a code and its values, and worded only when they are shown."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from lagwise.base.records import UnknownPart, saved

WORDINGS: dict[str, "Wording"] = {}


@saved("note", "code values")
@dataclass(frozen=True)
class Note:
    code: str
    values: Mapping[str, Any]

    def __post_init__(self) -> None:
        if self.code not in WORDINGS:
            raise UnknownPart(f"the remark {self.code!r}")

    def __str__(self) -> str:
        words = WORDINGS[self.code].words
        return words.format_map(self.values) if isinstance(words, str) else words(**self.values)


@dataclass(frozen=True)
class Wording:
    """Calling it makes a note. Saved files hold the code and the values' names, so both are for
    good; the words may change. A problem, unlike a remark, makes the diagnostics fail."""

    code: str
    words: str | Callable[..., str]
    is_problem: bool = False

    def __post_init__(self) -> None:
        WORDINGS[self.code] = self

    def __call__(self, **values: Any) -> Note:
        return Note(self.code, values)

    def among(self, notes: Iterable[Note]) -> list[Note]:
        return [note for note in notes if note.code == self.code]


def worded(notes: Iterable[Note], *, problems: bool = False) -> tuple[str, ...]:
    return tuple(str(note) for note in notes if WORDINGS[note.code].is_problem == problems)


Wording("text", "{text}")  # a remark of format 1, which held only sentences
