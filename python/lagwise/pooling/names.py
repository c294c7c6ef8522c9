"""A site's name, and what follows from it alone."""

import hashlib
from collections.abc import Iterable
from difflib import get_close_matches

from lagwise.tables.levels import Level, as_levels


def text(site: object) -> str:
    """One spelling of a name, whether it came as 7, 7.0 or "7"."""
    return site if isinstance(site, str) else str(as_levels([site])[0])


def site_seed(seed: int, site: Level) -> int:
    return int.from_bytes(hashlib.sha256(f"{seed} {site}".encode()).digest()[:7])


def unknown_site(site: object, known: Iterable[Level]) -> KeyError:
    close = get_close_matches(text(site), [str(name) for name in known], 1)
    return KeyError(f"there is no site {site!r}" + (f"; is it {close[0]!r}?" if close else ""))


def listed(sites: Iterable[Level], most: int = 5) -> str:
    names = [repr(site) for site in sites]
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)
