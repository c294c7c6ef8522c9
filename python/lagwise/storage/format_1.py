"""Rewrites the JSON of a file of format 1, which was a dump of that release's classes."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from lagwise.base.notes import Wording
from lagwise.formula.parsing import alias, called_function, hide_awkward_names, parse
from lagwise.formula.time_spans import time_span

Json = Any
Read = Callable[[Json], Any]  # gives the value of JSON that holds no record

_KINDS = {
    **{"Block": "covariate", "Covariates": "covariates", "Curves": "curves", "Design": "data"},
    **{"Evidence": "evidence", "ExposureBasis": "spline", "Hierarchy": "hierarchy"},
    **{"LagTerm": "lags", "Pooled": "pooled", "Recipe": "reading", "Rows": "account"},
    **{"Sampling": "sampling", "SitePredictor": "predictor", "SiteSummary": "site"},
    **{"Specification": "model", "Step": "step", "Unsaved": "unsaved", "Windows": "windows"},
}
_RENAMED = {"specification": "model", "aliased": "sources", "exposure": "variable"}
_DROPPED = {"is_complete", "is_trusted", "file_size"}
_GAP = 20_000  # steps: more than any lag. Format 1 did not say how long a gap was
_NO_EVENTS = ("outside the subset", "in a stratum with only zeros")
_COUNTS = ("poisson", "negbin", "zip", "zinb", "binomial")
# The remarks that later code acts on. The others stay as text.
_NOTES = {
    "lost_dimensions": r"The data identify only (?P<informed>\d+) of the (?P<size>\d+) dimensions "
    r"of the curve of (?P<term>.*); the prior decides the rest\.",
    "lost_level": r"The data identify only differences between the lags of (?P<term>.*): its sum.*",
    "ran_on": r"The chains mixed slowly, so they ran on and kept one draw in (?P<thinning>\d+)\.",
    "serial": r"The (?P<values>counts) are autocorrelated beyond what the model's terms explain.*",
}
Wording(
    "serial",
    "The {values} are autocorrelated beyond what the model's terms explain, so the fit has ar=1.",
)


def migrate(description: Json, read: Read, arrays: dict[str, Any]) -> Json:
    """Arrays that format 2 needs are added to `arrays`."""
    ((kind, fit),) = (description := _renamed(description)).items()
    if kind == "site":
        return description
    design, recipe, family = fit.pop("design"), fit.pop("recipe"), fit.pop("family")
    frequencies = fit.pop("frequencies")
    fit["notes"] = {"tuple": [_note(remark) for remark in fit.pop("remarks")["tuple"]]}
    fit["reading"] = recipe or {"reading": {"model": {"model": _plain_model(family)}}}
    if frequencies:
        return {
            "plain_counts": {k: v for k, v in fit.items() if k != "terms"}
            | {"frequencies": frequencies}
        }
    reading = recipe["reading"]
    model, terms = reading["model"]["model"], [each["lags"] for each in fit["terms"]["tuple"]]
    source = _source(reading, model["formula"], terms)
    _add_calls([fit, design], source, terms)
    outcome = re.escape(str(parse(source, with_outcome=True).outcome))
    looks_back = re.search(rf"\b(lag|rolling|dl)\(\s*{outcome}\s*[,)]", source.partition("~")[2])
    fit["plan"] = {"plan": {"order": model["ar"] or 0, "has_feedback": bool(looks_back)}}
    if design is None:
        return description

    data = design["data"]
    _add_rows(data, model, read, arrays)
    _add_time_spans(reading, model, read)
    if _may_be_default(model, data, fit["notes"]["tuple"]):
        model["ar"] = None
    del fit["terms"], fit["rows"]
    return {"regression": fit | {"data": design}}


def _renamed(value: Json) -> Json:
    if isinstance(value, list):
        return [_renamed(item) for item in value]
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind == "mapping":  # an unsaved constant now has its own name
        content = [[k, {"Unsaved": {"name": k}} if v == {"Unsaved": {}} else v] for k, v in content]
    if not isinstance(content, dict):
        return {kind: _renamed(content)}
    fields = {_RENAMED.get(k, k): _renamed(v) for k, v in content.items() if k not in _DROPPED}
    added = {"LagTerm": {"text": ""}, "SiteSummary": {"source": ""}}.get(kind, {})
    return {_KINDS.get(kind, kind): fields | added}


def _plain_model(family: str) -> Json:
    return {"formula": "y ~ 1", "family": family}


def _note(remark: str) -> Json:
    found = ((code, re.fullmatch(form, remark, re.DOTALL)) for code, form in _NOTES.items())
    code, values = next(((c, m.groupdict()) for c, m in found if m), ("text", {"text": remark}))
    pairs = [[k, int(v) if k in ("informed", "size", "thinning") else v] for k, v in values.items()]
    return {"note": {"code": code, "values": {"mapping": pairs}}}


def _source(reading: Json, formula: str, terms: list[Json]) -> str:
    """A pooled fit did not keep its formula's hidden names, so they are worked out again."""
    if not (sources := reading["sources"]["mapping"]):
        outcome, variables = formula.partition("~")[0].strip(" `"), [t["variable"] for t in terms]
        dotted = re.findall(r"(?<![\w.])(?!np\.)[^\W\d]\w*\.\d[\w.]*", formula)
        source = hide_awkward_names(formula, [outcome, *variables, *dotted], ())
        try:
            parse(source, with_outcome=True)
        except ValueError:  # the terms' names say enough
            calls = (f"dl({alias(name)})" for name in dict.fromkeys(variables))
            source = f"{alias(outcome)} ~ {' + '.join(calls)}"
        sources.append([formula, source])
    return str(dict(sources)[formula])


def _add_calls(value: Json, source: str, terms: list[Json]) -> None:
    """Gives every copy of a term its text."""
    calls = [t[0] for t in parse(source, with_outcome=True).terms if called_function(t[0]) == "dl"]
    texts = dict(zip(dict.fromkeys(term["variable"] for term in terms), calls, strict=False))
    waiting = [value]
    while waiting:
        if isinstance(part := waiting.pop(), dict):
            if part.get("text") == "" and "variable" in part:
                part["text"] = texts.get(part["variable"], f"dl({alias(part['variable'])})")
            waiting += part.values()
        elif isinstance(part, list):
            waiting += part


def _add_rows(data: Json, model: Json, read: Read, arrays: dict[str, Any]) -> None:
    """It had no times, nor the events of unusable rows, which get the others' mean."""
    arrays["keys"] = keys = np.cumsum(np.where(read(data.pop("continues")), 1, _GAP))
    data["keys"] = {"array": ["keys", 0, [len(keys)]]}
    lost, outcome = dict(data["rows"]["account"]["lost"]["mapping"]), read(data["outcome"])
    everything = len(keys) + sum(lost.values())
    without = sum(lost.get(cause, 0) for cause in (*_NO_EVENTS, f"missing {data['outcome_name']}"))
    data["events"] = {"mapping": []}
    for term, windows in zip(data["terms"]["tuple"], data["windows"]["tuple"], strict=True):
        series, starts, width, active = map(read, windows["windows"].values())
        is_packed = len(series) > everything and not (starts % width).any()
        term["lags"]["is_history"] = bool(is_packed or not data["is_time_series"])
        if model["family"] in _COUNTS:
            events = outcome[... if active is None else active].sum()
            scaled = float(events * (everything - without) / len(keys))
            data["events"]["mapping"].append([term["lags"]["name"], scaled])


def _add_time_spans(reading: Json, model: Json, read: Read) -> None:
    names = (
        [re.escape(each) for each in (model["time"], alias(model["time"]))] if model["time"] else []
    )
    of_time = rf"ns\((({'|'.join(names) or '(?!)'})\s*,|.*per_year=)"
    states = (pair for pair in reading["transforms"]["mapping"] if re.match(of_time, pair[0]))
    spans = [[source, time_span(np.asarray(read(state)["knots"]))] for source, state in states]
    reading["time_spans"] = {"mapping": spans}


def _may_be_default(model: Json, data: Json, notes: list[Json]) -> bool:
    """Format 1 kept the order that was used, and not whether it was asked for."""
    if not data["is_time_series"] or data["strata"]:
        return not model["ar"]
    if model["family"] in _COUNTS:
        return not model["ar"] or any(note["note"]["code"] == "serial" for note in notes)
    is_plain = model["family"] == "gaussian" and not (model["scale"] or model["weights"])
    is_filled = is_plain and data["rows"]["account"]["filled"]["mapping"]
    return bool(model["ar"] == (6 if is_filled else 1))
