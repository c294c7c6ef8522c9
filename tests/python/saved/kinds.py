"""A small fit of every kind, and the questions that its saved file must go on answering.

`python kinds.py` adds to the folder of the current format the kinds that it lacks. Files that are
there stay as they are, since they show that users' old files still load.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import lagwise as lw

FOLDER = Path(__file__).parent
SHORT = {"chains": 2, "draws": 15, "warmup": 60, "seed": 1, "threads": 1, "check": False}
SITES = ["north", "south", "Évry", "a/b"]
DAYS = 90
WEEK = [(day, (day + 1) % 7) for day in range(7)]

_COUNTS = "n ~ dl(x, 3) + z"
MODELS = {
    "gaussian": ("y ~ dl(x, 3) + ns(date, df=3) + C(dow)", {"ar": 2, "keep_warmup": True}),
    "student": ("y ~ dl(x, 3) + z", {"family": "student"}),
    "uneven": ("y ~ dl(x, 3)", {"scale": "~ z", "weights": "w"}),
    "poisson": (f"{_COUNTS} + offset(log(w))", {"family": "poisson", "ar": 0}),
    "negbin": (_COUNTS, {"family": "negbin", "ar": 1}),
    "zip": ("sparse ~ dl(x, 3)", {"family": "zip", "zero": "~ z", "ar": 0}),
    "zinb": ("sparse ~ dl(x, 3)", {"family": "zinb", "ar": 0}),
    "binomial": ("hits ~ dl(x, 3)", {"family": "binomial", "trials": "trials", "ar": 0}),
    "strata": (_COUNTS, {"family": "poisson", "strata": ["date.dt.month", "dow"]}),
    "surface": ("n ~ dl(x, 3, shape='spline')", {"family": "poisson", "ar": 0}),
    "threshold": ("y ~ dl(x, 4, shape='above', x_knots=0.2, prior='logknots')", {}),
    "by": ("y ~ dl(x, 3, by=half) + z", {}),
    "history": ("y ~ dl([x, z, w]) + bs(trials, df=4)", {"time": None}),
    "leads": ("y ~ dl(x, 3, min_lag=-2)", {"subset": "z > -1.5"}),
    "gibbs": ("y ~ dl(x, 5, prior='rushworth')", {"sampler": "gibbs"}),
    "filled": ("y ~ dl(gappy, 3)", {"missing": "fill", "ar": 1}),
    "panel": ("y ~ dl(x, 3) + z + I(2 * z)", {"group": "site"}),
    "lagged_outcome": ("y ~ dl(x, 3) + lag(y, 1)", {"ar": 0}),
    "regression": ("n ~ z * half", {"family": "negbin", "time": None}),
    "gamma": ("w ~ dl(x, 3)", {"family": "gamma", "ar": 1}),
    "smooth": ("y ~ dl(x, 3) + s(z, k=6) + s(dow, cyclic=7) + s(date, k=4)", {}),
    "effects": (
        "n ~ dl(x, 3) + spatial(dow, WEEK) + (1 | half:trials) + s(z, k=4, by=half)",
        {"family": "poisson", "ar": 0},
    ),
    "background": (
        "n ~ dl(x, 3)",
        {"family": "poisson", "group": "site", "robust": "dow", "draws": 40},
    ),
    "modified": ("n ~ dl(x, 3, shape='spline', modifier=date)", {"family": "poisson", "ar": 0}),
    "varying": ("y ~ dl(x, 3, modifier=z, vary=spatial(dow, WEEK))", {}),
    "joined": ("n ~ dl(x, 3, before=0)", {"family": "poisson", "ar": 0}),
    "labelled": ("y ~ dl([x, z, w], labels=[3, 2, 1], unit='week')", {"time": None}),
    "unidentified": ("y ~ dl(x, 3) + rolling(x, 0, 3)", {}),
}
POOLED = {"pooled": "y ~ dl(x, 3) + z", "pooled_surface": "y ~ dl(x, 2, shape='spline')"}
KINDS = [*MODELS, "fit_zip", *POOLED]
PREDICTORS = pd.DataFrame({"income": [1.0, 3, 2, 5], "coast": ["no", "yes", "no", "yes"]}, SITES)


def table():
    """Made without a random generator, so that no release of NumPy can change it."""
    rows = np.arange(len(SITES) * DAYS)
    x, z, w, e, u = (np.sin(rows**2 * rate) for rate in range(1, 6))
    signal = np.convolve(x, [0.5, 0.3, 0.1])[: len(rows)] + 0.2 * z
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(rows % DAYS, "D")
    n = np.floor(5 * np.exp(signal + 0.6 * e))
    columns = {"x": x, "z": z, "w": 1.5 + w, "y": signal + 0.4 * e, "n": n, "sparse": n * (u < 0.6)}
    frame = pd.DataFrame(columns).assign(date=dates, site=np.repeat(SITES, DAYS))
    return frame.assign(
        dow=dates.day_of_week,
        half=np.where(rows % DAYS < DAYS / 2, "early", "late"),
        trials=30 + rows % 11,
        hits=np.minimum(n, 30),
        gappy=frame.x.mask(rows % 23 == 11),
    )


def rows_of(kind):
    if kind == "joined":
        return table()[["date", "n"]][::3]
    return table() if kind in ("panel", "background") else table()[:DAYS]


def fit_sites(formula, **options):
    return lw.fit_many(formula, table(), by="site", time="date", **SHORT, **options)


def fit(kind):
    if kind == "fit_zip":
        return lw.fit_zip(rows_of(kind)["sparse"], sampler="metropolis", **SHORT)
    if kind in POOLED:
        return fit_sites(POOLED[kind]).pool(PREDICTORS if kind == "pooled" else None, **SHORT)
    formula, options = MODELS[kind]
    options = options | {"exposures": table()[:DAYS]} if kind == "joined" else options
    return lw.fit(formula, rows_of(kind), **{"time": "date", **SHORT, **options})


def _effects(fit):
    for term in fit.terms:
        place = {} if term.shape == "linear" else {"at": "90%", "reference": "20%"}
        yield f"curve {term.name}", fit.curve(term.name, **place)
        yield f"total {term.name}", fit.total(term.name, **place)
        if fit.data.variations(term):
            yield f"totals {term.name}", fit.totals(term.name, **place)[::25]
        if place:
            yield "response", fit.response(at=["10%", "90%"])
            yield "minimum", fit.minimum()


def _tables(kind, fit):
    yield "summary", fit.summary()
    if kind == "lagged_outcome":  # its effects were the direct ones in release 0.1
        yield "predict", fit.predict(rows_of(kind)[10:25])
        return
    yield from _effects(fit)
    for term in (*fit.data.other_terms, *[fit.data.background] * (kind == "background")):
        yield f"effect {term.name}", fit.effect(term.name)[::10]
    if kind in POOLED:
        place = {} if kind == "pooled" else {"at": "90%", "reference": "20%"}
        yield "totals alone", fit.totals(alone=True, **place)
        yield "totals", fit.totals(**place)
        yield "spread", fit.spread(**place)
        yield "site", fit.site("Évry").curve(**place)
        yield "new site", fit.new_site().curve(**place)
        if kind == "pooled":
            yield "modifier", fit.modifier("coast[yes]").curve()
        return
    yield "compare", lw.compare({"fit": fit})[["elpd", "se", "p_loo"]]
    if kind == "fit_zip":
        return
    rows = rows_of(kind)[10:25]
    if kind == "strata":
        yield "contrast", fit.contrast(rows.assign(x=1.0), rows, ratio=True)[["lower", "upper"]]
    else:
        yield "predict", fit.predict(rows)
    if kind in ("poisson", "surface", "binomial"):
        yield "attributable", fit.attributable()


def answers(kind, fit):
    """Plain data, in which the keys that end in "values" hold numbers."""
    found = {"rows": str(fit.rows), "remarks": list(fit.remarks), "family": fit.family}
    for name, result in _tables(kind, fit):
        found[f"{name} labels"] = [*map(str, result.index), *result.columns]
        found[f"{name} values"] = result.to_numpy(float).ravel().tolist()
    if fit.terms:
        found["dimension values"] = [fit.effective_dimension(term.name) for term in fit.terms]
    return found


def write(folder):
    folder.mkdir(exist_ok=True)
    found = json.loads(path.read_text()) if (path := folder / "answers.json").exists() else {}
    for kind in (kind for kind in KINDS if kind not in found):
        (made := fit(kind)).save(folder / f"{kind}.nc")
        found[kind] = answers(kind, made)
    if "run" not in found:
        sites = fit_sites(POOLED["pooled"], out=folder / "run")
        found["run"] = {site: answers("site", sites[site]) for site in sites}
    lines = (f"{json.dumps(kind)}: {json.dumps(each)}" for kind, each in found.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    from lagwise.storage.netcdf import FORMAT

    write(FOLDER / f"format_{FORMAT}")
