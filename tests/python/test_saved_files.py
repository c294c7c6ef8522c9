"""What each release saved still loads, and gives the answers that it gave then."""

import json
import re

import numpy as np
import pytest

import lagwise as lw
from lagwise.base.notes import WORDINGS
from lagwise.base.records import BY_KIND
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


def test_a_chosen_order_of_format_1_is_told_from_a_default_one():
    fits = {kind: lw.load(FOLDERS[0] / f"{kind}.nc") for kind in ("student", "by", "gaussian")}
    with pytest.raises(
        ValueError, match=r"'student' has ar=1.* by default and 'gaussian' has ar=2"
    ):
        lw.compare(fits)
    assert len(lw.compare({kind: fits[kind] for kind in ("student", "by")})) == 2


def test_the_documented_schema_is_the_one_in_use():
    lw.load(FOLDERS[-1] / "pooled.nc")  # which declares every record and note
    text = (kinds.FOLDER.parents[2] / "docs/format.md").read_text()
    tables = text.partition("## Records")[2].partition("## Notes")
    rows = re.findall(r"^\| `(\w+)` \| (.*?) \|", tables[0], re.MULTILINE)
    documented = {kind: set(re.findall(r"\w+", fields)) for kind, fields in rows}
    assert documented == {kind: set(record.attributes) for kind, record in BY_KIND.items()}
    assert set(re.findall(r"`(\w+)`(?= `| \|$)", tables[2], re.MULTILINE)) == set(WORDINGS)


def test_the_file_holds_the_times_and_groups_of_the_rows():
    design, table = lw.load(kinds.FOLDER / "format_2/panel.nc").data.design, kinds.table()
    np.testing.assert_array_equal(design.times, table["date"][design.positions])
    assert [design.group_names[g] for g in design.groups] == [*table["site"][design.positions]]
