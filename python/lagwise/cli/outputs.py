"""Where results are written. Each place is checked before the work that fills it."""

import os
from pathlib import Path


def claim(*paths: Path, overwrite: bool) -> None:
    """Refuse unless each file can be written, and without `overwrite` is new. Creates nothing."""
    from lagwise.sites.destination import sites_folder

    for path in paths:
        if path.is_dir():
            raise ValueError(f"{path} is a folder; name a file")
        if os.path.lexists(path) and not overwrite:
            raise ValueError(f"{path} exists; choose another place, or add --overwrite")
        if sites_folder(path.parent).is_started and not overwrite:
            raise ValueError(
                f"{path.parent} holds a run of many sites; choose another place, or add --overwrite"
            )
        existing = next(each for each in (path, *path.absolute().parents) if each.exists())
        if existing != path and not existing.is_dir():
            raise ValueError(f"{existing} is a file, not a folder")
        if not os.access(existing, os.W_OK):
            raise ValueError(f"{existing} cannot be written to")
