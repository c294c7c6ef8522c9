"""Pooling from partners' files, which hold no rows."""

import io
import re

import h5py
import numpy as np
import pandas as pd
import pytest

import lagwise as lw
from commands import run
from lagwise.storage.netcdf import read

SITE = {"chains": 1, "warmup": 80, "draws": 100, "check": False, "threads": 1, "progress": False}
POOL = {"chains": 2, "warmup": 150, "draws": 400, "check": False, "threads": 1, "seed": 1}
SURFACE, MODEL = "y ~ dl(x, 3, shape='spline')", {"family": "poisson", "time": "day", "ar": 0}


def site(number, days=1000, mean=2000):
    """Each has its own climate, point of least risk and steepness."""
    rng = np.random.default_rng(number)
    x = 3 * number + rng.uniform(0, 20, days)
    risk = (0.002 + 0.0004 * number) * (x - 3 * number - 12 - number) ** 2
    y = rng.poisson(mean * np.exp(np.convolve(risk, [0.5, 0.3, 0.2])[:days]))
    return pd.DataFrame({"site": f"s{number}", "day": 70_000 + np.arange(days), "x": x, "y": y})


def share(path, table, formula="y ~ dl(x, 3)", units=None, **model):
    lw.fit(formula, table, seed=1, **MODEL | model, **SITE).share(path, units)
    return path


def stored(path):
    with h5py.File(path) as file:
        assert [*file] == ["lagwise"]
        arrays = {name: each[...] for name, each in file["lagwise"].items() if "_place" not in name}
    return arrays.pop("description").tobytes().decode(), np.concatenate([*arrays.values()])


@pytest.fixture(scope="module")
def partners(tmp_path_factory):
    table, folder = pd.concat(map(site, range(4))), tmp_path_factory.mktemp("shared")
    sites = lw.fit_many(SURFACE, table, by="site", seed=1, **MODEL, **SITE)
    for name, fit in sites.items():
        fit.share(folder / f"{name}.nc")
    return sites, folder, lw.pool(folder, **POOL)


def test_shared_files_give_what_the_fits_give(partners):
    sites, _, pooled = partners
    direct = sites.pool(**POOL)
    for at in ("1%", "99%"):
        found, expected = (each.totals(at=at, reference="60%") for each in (pooled, direct))
        assert (abs(found["mean"] - expected["mean"]) < 0.4 * expected["sd"]).all()
        assert found["sd"].to_numpy() == pytest.approx(expected["sd"], rel=0.2)
    least = pd.concat(pooled.site(name).minimum() for name in sites)
    assert least["mean"].to_numpy() == pytest.approx([12, 16, 20, 24], abs=0.4)


def test_a_partner_computes_its_burden_from_the_pooled_file(partners, tmp_path):
    sites, _, pooled = partners
    pooled.save(tmp_path / "pooled.nc")
    sites["s2"].save(tmp_path / "own.nc")
    own, received = lw.load(tmp_path / "own.nc"), lw.load(tmp_path / "pooled.nc")
    found, alone = received.attributable({"s2": own}), own.attributable()
    assert found["mean"].to_numpy() == pytest.approx(alone["mean"], abs=0.005)
    with pytest.raises(ValueError, match="separate fit of 's1'"):
        received.attributable({"s1": own})


@pytest.mark.parametrize("formula", [SURFACE, "y ~ dl(x, 3)"])
def test_a_shared_file_holds_no_row(formula, tmp_path):
    table = site(1, 1234)
    text, numbers = stored(share(tmp_path / "short.nc", table, formula))
    _, of_longer = stored(share(tmp_path / "long.nc", site(1, 3000), formula))
    assert len(numbers) == len(of_longer)
    # A percentile of the exposure may fall on a row, and so may a knot, which is one too.
    basis = read(tmp_path / "short.nc").summary.terms[0].basis
    percentiles = np.r_[basis.percentiles, basis.knots] if basis else []
    assert np.isin(table["x"], percentiles).sum() < 10
    rows = {"x": np.setdiff1d(table["x"], percentiles), "y": table["y"], "day": table["day"]}
    for name, values in rows.items():
        assert not np.isin(values, numbers).any(), name
    written = np.array(re.findall(r"\d+(?:\.\d+)?", text), float)
    assert not np.isin([*rows["x"], *rows["day"]], written).any()
    assert len(text) < 4000

    # The same search finds the rows in a saved fit.
    lw.fit(formula, table, seed=1, **MODEL, **SITE).save(tmp_path / "fit.nc")
    with h5py.File(tmp_path / "fit.nc") as file:
        saved = np.concatenate([each[...] for each in file["lagwise"].values()])
    assert np.isin(rows["x"], saved).all()


def test_a_wild_row_is_not_quoted(tmp_path):
    table = site(1, 300, 20)
    table.loc[table["x"].idxmax(), "y"] = 987_654
    options = MODEL | SITE | {"check": True, "extremes": "keep"}
    with pytest.warns(lw.ConvergenceWarning):
        fit = lw.fit("y ~ dl(x, 3)", table, seed=1, **options)
    assert "987" in " ".join(fit.diagnostics().problems)
    fit.share(tmp_path / "wild.nc")
    text, _ = stored(tmp_path / "wild.nc")
    assert "a wild value decides" in text
    assert "987654" not in text.replace(",", "")


def test_sparse_sites_are_said_not_to_be_expanded_again(tmp_path):
    paths = [share(tmp_path / f"{n}.nc", site(1, 600, mean)) for n, mean in (("a", 0.2), ("b", 9))]
    (remark,) = (each for each in lw.pool(paths, **POOL).remarks if "not approximated" in each)
    assert "at 'a'." in remark


def test_mismatches_are_refused_by_name(tmp_path):
    table = site(1, 300)
    first = share(tmp_path / "first.nc", table, units={"x": "°C"})
    for rows, options, message in [
        (table, {"formula": "y ~ dl(x, 2)"}, "lags 0 to 3 at 'first' but 0 to 2 at 'other'"),
        (table.assign(day=7 * table["day"]), {}, "time step is .* at 'first' but .* at 'other'"),
        (table, {"units": {"x": "°F"}}, "x is in °C at 'first' but °F at 'other'"),
        (table.assign(x=1000 * table["x"]), {}, "x seems to be in other units at 'other'"),
        (table, {"family": "gaussian"}, "on the log scale at 'first' but the outcome's own"),
        (table, {"formula": SURFACE}, "x is linear at 'first' but of shape 'spline'"),
        (table.assign(t=table["x"]), {"formula": "y ~ dl(t, 3)"}, "are x at 'first' but t at"),
    ]:
        with pytest.raises(lw.DataError, match=message):
            lw.pool([first, share(tmp_path / "other.nc", rows, **options)])


def test_wrong_files_and_fits_are_refused(partners, tmp_path):
    sites, folder, pooled = partners
    sites["s0"].save(tmp_path / "s0.nc")
    with pytest.raises(lw.DataError, match="is not a shared file"):
        lw.pool([folder / "s1.nc", tmp_path / "s0.nc"])
    with pytest.raises(lw.DataError, match="both be the site 's0'"):
        lw.pool([folder / "s0.nc", tmp_path / "s0.nc"])
    with pytest.raises(lw.DataError, match="it is a shared file"):
        lw.load(folder / "s0.nc")
    with pytest.raises(ValueError, match="one site's own fit"):
        pooled.share(tmp_path / "pooled.nc")
    with pytest.raises(ValueError, match="units= takes 'x', 'outcome', not 't'"):
        sites["s0"].share(tmp_path / "units.nc", {"t": "°C"})
    with pytest.raises(lw.DataError, match="could give away"):
        share(tmp_path / "few.nc", site(1, 100), SURFACE)


QUICK = [f"--{name}={value}" for name, value in POOL.items() if name != "check"] + ["--no-check"]


def test_the_command_line_goes_from_partners_fits_to_a_partners_burden(partners, tmp_path):
    sites, _, expected = partners
    for name, fit in sites.items():
        fit.save(own := tmp_path / f"own-{name}.nc")
        run("share", own, tmp_path / "shared" / f"{name}.nc", "--units", "x=C")
    assert "would be lost" in run("share", own, own, "--overwrite", status=2).output
    run(*(pooling := ("pool", tmp_path / "shared", *QUICK, "--out", tmp_path / "pooled")))
    assert "--overwrite" in run(*pooling, status=2).output
    pd.testing.assert_frame_equal(
        lw.load(tmp_path / "pooled/fit.nc").response(), expected.response()
    )
    printed = run("attributable", tmp_path / "pooled", "--site", f"s3={own}").stdout
    wanted = expected.attributable({"s3": sites["s3"]})["mean"].to_numpy()
    assert pd.read_csv(io.StringIO(printed))["mean"].to_numpy() == pytest.approx(wanted, rel=1e-4)


def test_the_command_line_pools_published_estimates_in_countries(tmp_path):
    rng, country = np.random.default_rng(0), np.repeat([*"abcde"], 4)
    table = pd.DataFrame({"city": [f"c{k}" for k in range(20)], "country": country, "s": 0.1})
    table = table.assign(income=rng.normal(size=20), b=rng.normal(size=5).repeat(4))
    table.to_csv(path := tmp_path / "studies.csv", index=False)
    named = ["--estimate", "b", "--se", "s", "--levels", "country", "--predictor", "income"]
    assert (
        "5 levels of country" in run("pool", path, *named, *QUICK, "--out", tmp_path / "o").stdout
    )
    expected = lw.pool(path, ["income"], estimate="b", se="s", levels="country", **POOL)
    totals = pd.read_csv(tmp_path / "o" / "totals.csv")["mean"].to_numpy()
    assert totals == pytest.approx(expected.totals()["mean"], abs=1e-4)
