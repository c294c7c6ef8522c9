import os
import shutil
from pathlib import Path

import matplotlib
import pytest

matplotlib.use("Agg")


def lacking(reason):
    """A public CI has neither the outside data nor always a browser. .ci/run needs both."""
    (pytest.fail if os.environ.get("LAGWISE_TEST_EVERYTHING") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def shared():
    """The folder of real data and reference results, which is not part of this repository."""
    folder = Path(__file__).resolve().parents[3] / "shared"
    if not folder.is_dir():
        lacking("the folder ../shared, with the real data and reference results, is absent")
    return folder


@pytest.fixture(scope="session")
def chromium():
    return shutil.which("chromium") or lacking("Chromium is not installed")
