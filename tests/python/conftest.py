import os
from pathlib import Path

import matplotlib
import pytest

matplotlib.use("Agg")


@pytest.fixture(scope="session")
def shared():
    """The folder of real data and reference results, which is not part of this repository."""
    folder = Path(__file__).resolve().parents[3] / "shared"
    if not folder.is_dir():
        reason = "the folder ../shared, with the real data and reference results, is absent"
        if os.environ.get("CI") == "true":
            pytest.fail(reason)
        pytest.skip(reason)
    return folder
