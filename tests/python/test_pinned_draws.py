"""Seeded fits of every kind give the draws that they gave before."""

import json
import subprocess
import sys

import numpy as np
import pytest

from saved import kinds


def test_the_pinned_draws_are_unchanged(tmp_path):
    subprocess.check_call([sys.executable, kinds.FOLDER / "pins.py", tmp_path / "pins.json"])
    found, pinned = (
        json.loads((folder / "pins.json").read_text()) for folder in (tmp_path, kinds.FOLDER)
    )
    if found.pop("arithmetic") != pinned.pop("arithmetic"):
        pytest.skip("the draws were pinned where the core or NumPy rounds differently")
    for kind, variables in pinned.items():
        assert found[kind].keys() == variables.keys()
        for name, values in variables.items():
            np.testing.assert_allclose(found[kind][name], values, 1e-9, err_msg=f"{kind}: {name}")
