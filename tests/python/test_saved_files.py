"""What each release saved still loads, and gives the answers that it gave then."""

import json

import numpy as np
import pytest

import lagwise as lw
from saved import kinds

FOLDERS = sorted(kinds.FOLDER.glob("format_*/"))


def kept_answers(folder):
    return json.loads((folder / "answers.json").read_text())


def assert_same_answers(found, expected):
    assert found.keys() == expected.keys()
    for name, values in expected.items():
        if name.endswith("values"):
            np.testing.assert_allclose(found[name], values, rtol=1e-7, atol=1e-9, err_msg=name)
        else:
            assert found[name] == values, name


@pytest.mark.parametrize(
    "path",
    [path for folder in FOLDERS for path in sorted(folder.glob("*.nc"))],
    ids=lambda path: f"{path.parent.name}/{path.stem}",
)
def test_a_kept_fit_gives_its_answers_also_after_saving_again(path, tmp_path):
    expected, fit = kept_answers(path.parent)[path.stem], lw.load(path)
    assert_same_answers(kinds.answers(path.stem, fit), expected)
    fit.save(tmp_path / "again.nc")
    assert_same_answers(kinds.answers(path.stem, lw.load(tmp_path / "again.nc")), expected)
    assert str(fit.rows) in str(fit)


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_the_sites_of_a_kept_run_give_their_answers(folder):
    expected = kept_answers(folder)["run"]
    for site, start in zip(kinds.SITES, ["north", "south", "vry", "a_b"], strict=True):
        path = min((folder / "run/sites").glob(f"{start}-*.nc"))
        assert_same_answers(kinds.answers("site", lw.load(path)), expected[site])
