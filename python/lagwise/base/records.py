"""The schema of saved files: which records there are, and their fields. See docs/format.md."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

Class = TypeVar("Class", bound=type)


class UnknownPart(ValueError):
    """A file has something that this release does not know. The message names it."""


@dataclass(frozen=True)
class Record:
    kind: str
    attributes: Mapping[str, str]  # by the field that holds each
    type: Any


BY_KIND: dict[str, Record] = {}
BY_TYPE: dict[type, Record] = {}


def saved(kind: str, fields: str, **renamed: str) -> Callable[[Class], Class]:
    """Lets a class be saved. `kind` and the fields are names in the file, and are for good.

    A field holds the attribute of its own name, or the one that `renamed` gives it. A class may
    define `for_saving`, to be saved in its place, and `from_saved`, to be called for it.
    """

    def register(cls: Class) -> Class:
        attributes = {name: name for name in fields.split()} | renamed
        BY_KIND[kind] = BY_TYPE[cls] = Record(kind, attributes, cls)
        return cls

    return register
