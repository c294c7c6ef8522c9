import json
import pickle
import re
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import fields, replace
from types import SimpleNamespace

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import sparse

import lagwise as lw
from designs import QUICK, altered, daily
from lagwise.base import records
from lagwise.formula.recipe import Recipe
from lagwise.storage import netcdf
from saved import make


@pytest.fixture(scope="module")
def fit():
    longest = 3  # noqa: F841
    return lw.fit(make.FORMULA, make.table(), time="date", group="site", keep_warmup=True, **QUICK)


@pytest.fixture
def path(fit, tmp_path):
    fit.save(tmp_path / "résumé 1.nc")
    return tmp_path / "résumé 1.nc"


def reloaded(fit, folder, **options):
    fit.save(folder / "fit.nc")
    return lw.load(folder / "fit.nc", **options)


def assert_identical(found, expected):
    """To the last bit, through every record and container."""
    if isinstance(expected, xr.Dataset | xr.DataArray):
        xr.testing.assert_identical(found, expected)
    elif sparse.issparse(expected):
        assert (found != expected).nnz == 0
    elif type(expected) in records.BY_TYPE:
        assert type(found) is type(expected)
        for name in records.BY_TYPE[type(expected)].attributes.values():
            if not isinstance(expected, Recipe):  # it keeps only what it can, and is tried below
                assert_identical(getattr(found, name), getattr(expected, name))
    elif isinstance(expected, Mapping):
        assert_identical([*found.items()], [*expected.items()])
    elif isinstance(expected, list | tuple):
        for pair in zip(found, expected, strict=True):
            assert_identical(*pair)
    else:
        np.testing.assert_array_equal(found, expected)


def assert_same_fit(loaded, fit):
    for field in fields(fit.data):
        assert_identical(getattr(loaded.data, field.name), getattr(fit.data, field.name))
    assert loaded.data.model == fit.data.model
    assert repr(loaded) == repr(fit)
    pd.testing.assert_frame_equal(loaded.summary(), fit.summary())
    assert repr(loaded.diagnostics()) == repr(fit.diagnostics())


def test_a_loaded_fit_is_whole(fit, path):
    loaded = lw.load(path)
    assert_same_fit(loaded, fit)
    pd.testing.assert_frame_equal(make.answers(loaded), make.answers(fit))
    loaded.save(path)
    assert_same_fit(lw.load(path), fit)


def test_a_loaded_fit_can_be_compared_and_reported(tmp_path):
    fit = lw.fit("y ~ dl(x, 3) + z + g", daily(), time="date", **QUICK)
    loaded = reloaded(fit, tmp_path)
    table = lw.compare({"fit": fit, "loaded": loaded}).select_dtypes("number")
    assert table.iloc[0, 0] == table.iloc[1, 0]
    loaded.report(tmp_path / "report.html")
    assert fit.data.model.formula in (tmp_path / "report.html").read_text("utf-8")


def test_a_fit_of_plain_counts(tmp_path):
    fit = lw.fit_zip([0, 0, 0, 1, 3, 4, 2, 0, 5], **{**QUICK, "seed": 2**100})
    assert_same_fit(reloaded(fit, tmp_path), fit)


def test_a_new_process_predicts_without_the_training_table(fit, path):
    new = make.table()[:8].drop(columns="y")
    code = (
        "import sys, json, lagwise as lw;"
        "print(lw.load(sys.argv[1]).predict(json.load(sys.stdin))['mean'].iloc[-1])"
    )
    columns = json.dumps(new.astype({"date": str}).to_dict("list"))
    printed = subprocess.check_output([sys.executable, "-c", code, path], input=columns, text=True)
    assert float(printed) == pytest.approx(fit.predict(new)["mean"].iloc[-1])


def test_arviz_opens_the_file(fit, path):
    import arviz_stats

    with xr.open_datatree(path) as tree:  # which is what arviz.from_netcdf calls
        assert tree.sample_stats["diverging"].dtype == bool
        assert tree.warmup_posterior.sizes["draw"] == QUICK["warmup"]
        assert tree.posterior["µg%2Fm³[Évry]"].dims == ("chain", "draw", "lag")
        found = arviz_stats.ess(tree, var_names="sigma")["sigma"].item()
    assert found == pytest.approx(fit.summary().ess_bulk["sigma"])


@pytest.mark.parametrize("name", [".", "%", "a/b ", "x%2F", "(a)", "chain", "lagwise", "温度"])
def test_any_name_survives(name, tmp_path):
    table = daily().rename(columns={"x": name})
    fit = lw.fit(f"y ~ dl(`{name}`, 2) + g:`{name}`", table, **{**QUICK, "draws": 4})
    xr.testing.assert_identical(reloaded(fit, tmp_path).posterior, fit.posterior)


def test_a_released_file_with_awkward_names_gives_the_same_answers():
    expected = pd.read_csv(make.FOLDER / "format_1.csv", index_col=0)
    found = make.answers(lw.load(make.FOLDER / "format_1.nc"))
    assert found.index.astype(str).tolist() == expected.index.tolist()
    np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-12)


def test_nothing_else_of_the_table_or_scope_is_saved(tmp_path):
    table = daily().assign(patient="PRIVATE name", salary=123456.789)
    table.index = [f"PRIVATE {row}" for row in range(100)]
    table.loc["PRIVATE 99", "x"] = table.loc["PRIVATE 99", "y"] = 123456.789
    settings = {"lag": 3, "password": "PRIVATE word"}  # noqa: F841
    options = SimpleNamespace(power=2, token="PRIVATE token")  # noqa: F841
    excluded = ["PRIVATE person"]  # noqa: F841
    formula = "y ~ dl(x, settings['lag']) + I(table.z ** options.power)"
    fit = lw.fit(formula, table, subset="~patient.isin(excluded) & (y < 1000)", **QUICK)
    assert reloaded(fit, tmp_path).terms[0].max_lag == 3
    content = (tmp_path / "fit.nc").read_bytes()
    assert fit.data.design.observed[:1].tobytes() in content
    for private in (b"PRIVATE", b"salary", np.float64(123456.789).tobytes()):
        assert private not in content


def test_the_callers_function_is_supplied_again_on_loading(tmp_path):
    def soften(values):
        return np.tanh(values)

    fit = lw.fit("y ~ dl(soften(x), 3)", daily(), **QUICK)
    with pytest.raises(lw.DataError, match=r"lw.load\(path, names={'soften'"):
        reloaded(fit, tmp_path).predict(daily())
    found = reloaded(fit, tmp_path, names={"soften": soften}).predict(daily())
    pd.testing.assert_frame_equal(found, fit.predict(daily()))


def test_usual_formulas_are_allowed_after_loading(tmp_path):
    knots = np.array([-1, 0, 1])  # noqa: F841
    formula = """y ~ dl([x] * 2 + [z]) + ns(z, knots=knots) + C(g, contr.treatment('b'))
        + bs(exp(x), df=4) + C(date.dt.month) + np.where(g.isin(['a']), np.abs(z), 0)
        + I((date - date.min()).dt.days) + cr(lag(z, 1), df=3, constraints='center')
        + scale(np.maximum(x, 0)) + I((z > 1).astype(int))"""
    fit = lw.fit(formula, daily(), time="date", **QUICK)
    pd.testing.assert_frame_equal(reloaded(fit, tmp_path).predict(daily()), fit.predict(daily()))


@pytest.mark.parametrize(
    "term",
    [
        "open({marker}, 'w')",
        "I(__import__('pathlib').Path({marker}).touch())",
        "z.to_csv({marker})",
        "np.savetxt({marker}, z)",
        "z.apply('to_csv', path_or_buf={marker})",
        "getattr(z, 'to_csv')({marker})",
        "I((lambda: z.to_csv({marker}))())",
        "I([z.to_csv({marker}) for _ in [0]])",
        "z.__class__.to_csv(z, {marker})",
        "center(z, _state=z.to_csv({marker}))",
    ],
)
def test_a_formula_from_a_file_cannot_run_code(term, fit, tmp_path):
    marker = tmp_path / "marker"
    specification = replace(fit.data.model, formula=f"y ~ {term}".format(marker=f"'{marker}'"))
    forged = altered(fit, recipe=replace(fit.data.recipe, specification=specification))
    with pytest.raises(lw.DataError, match=r"may not contain|not defined"):
        reloaded(forged, tmp_path).predict(make.table())
    assert not marker.exists()


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ('{"lags":', '{"pathlib.Path":', "a record of the kind 'pathlib.Path'"),
        ('{"account": {', '{"account": {"hue": 1, ', "the field 'hue' of 'account'"),
        ('"notes": {"tuple": [', '"notes": {"tuple": [{"note": {"code": "new", "values": 1}}, ',
         "the remark 'new'"),
    ],
)  # fmt: skip
def test_what_a_newer_release_adds_is_not_called_damage(path, old, new, named):
    with h5py.File(path, "r+") as file:
        text = file["lagwise/description"][...].tobytes().decode()
        assert old in text
        del file["lagwise/description"]
        changed = text.replace(old, new).replace(", ]", "]")
        file["lagwise/description"] = np.frombuffer(changed.encode(), np.uint8)
        file.attrs["lagwise_version"] = "9.0"
    with pytest.raises(lw.DataError, match=rf"by lagwise 9\.0, and has {named}.*upgrade lagwise"):
        lw.load(path)


def test_a_cut_off_file(path):
    content = path.read_bytes()
    for size in (8, 100, len(content) // 2, len(content) - 1):
        path.write_bytes(content[:size])
        with pytest.raises(lw.DataError, match="cut off"):
            lw.load(path)


def test_one_changed_bit_among_the_draws(fit, path):
    content = bytearray(path.read_bytes())
    content[content.index(fit.posterior.sigma.values.tobytes()) + 50] ^= 1
    path.write_bytes(content)
    with pytest.raises(lw.DataError, match="damaged"):
        lw.load(path)


def test_foreign_files(path):
    with h5py.File(path, "r+") as file:
        file.attrs["lagwise_format"] = netcdf.FORMAT + 1
    with pytest.raises(lw.DataError, match="upgrade lagwise"):
        lw.load(path)
    xr.Dataset({"a": ("b", [1.0])}).to_netcdf(path, engine="h5netcdf")
    for content in (path.read_bytes(), b"", b"date,x\n", pickle.dumps({})):
        path.write_bytes(content)
        with pytest.raises(lw.DataError, match="not a fit saved by lagwise"):
            lw.load(path)
    with pytest.raises(FileNotFoundError):
        lw.load(path.with_name("absent.nc"))


def test_a_failed_save_leaves_the_old_file(fit, path, monkeypatch):
    def fail(*_):
        raise OSError("No space left on device")

    before = path.read_bytes()
    monkeypatch.setattr(netcdf, "_write_group", fail)
    with pytest.raises(OSError, match="No space"):
        fit.save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]
    with pytest.raises(FileNotFoundError, match=r"absent/fit\.nc"):
        fit.save(path.parent / "absent" / "fit.nc")


def test_saving_again_keeps_a_private_file_private(fit, path):
    path.chmod(0o600)
    fit.save(path)
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_chunk_whose_size_is_damaged(path):
    with h5py.File(path) as file:
        chunk = file["posterior/sigma"].id.get_chunk_info(0)
    content = bytearray(path.read_bytes())
    size = content.rindex(
        chunk.size.to_bytes(4, "little"), 0, content.index(chunk.byte_offset.to_bytes(8, "little"))
    )
    content[size : size + 4] = bytes(4)
    path.write_bytes(content)
    with pytest.raises(lw.DataError, match="damaged"):
        lw.load(path)


def test_a_size_beyond_any_integer(path):
    with h5py.File(path, "r+") as file:
        text = file["lagwise/description"][...].tobytes()
        text, count = re.subn(
            rb'("sparse": \[.*?"tuple": \[)\d+', rb"\g<1>%d" % 2**63, text, count=1
        )
        del file["lagwise/description"]
        file["lagwise/description"] = np.frombuffer(text, np.uint8)
    assert count
    with pytest.raises(lw.DataError, match="damaged"):
        lw.load(path)
