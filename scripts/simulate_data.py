"""Writes the simulated tables of python/lagwise/data, whose README.md gives their true effects."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter

FOLDER = Path(__file__).resolve().parents[1] / "python" / "lagwise" / "data"
# Each with its country, mean temperature and deaths a day.
CITIES = {
    "Ashport": ("Norland", 8, 45),
    "Birchmouth": ("Norland", 10, 90),
    "Cedarholm": ("Norland", 11, 25),
    "Dunemar": ("Sudland", 14, 60),
    "Elmbay": ("Sudland", 16, 20),
    "Figueira Alta": ("Sudland", 17, 70),
}


def persistent(random, size, correlation):
    return lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], random.normal(size=size))


def spread(values, weights):
    """Over the following steps, with a total weight of one."""
    return lfilter(weights / np.sum(weights), 1, values)


def overdispersed(random, means, shape):
    return random.poisson(random.gamma(shape, means / shape))


def city(random, years, warmth, deaths):
    dates = pd.date_range("2010-01-01", f"{2009 + years}-12-31")
    days, lags = len(dates), np.arange(22)
    winter = np.cos(2 * np.pi * (dates.day_of_year.to_numpy() - 20) / 365.25)
    tmean = warmth - 7 * winter + 2.8 * persistent(random, days, 0.8)
    low, least, high = np.percentile(tmean, [1, 80, 99])
    cold = 0.3 * random.lognormal(0, 0.2) * (np.maximum(least - tmean, 0) / (least - low)) ** 2
    heat = 0.2 * random.lognormal(0, 0.2) * (np.maximum(tmean - least, 0) / (high - least)) ** 2
    risk = spread(cold, lags * np.exp(-lags / 3.5)) + spread(heat, np.exp(-lags / 1.2))
    trend = -0.01 * np.arange(days) / 365
    pm10 = 25 * np.exp(0.2 * winter + 3 * trend + 0.4 * persistent(random, days, 0.6))
    attacks = 0.01 * spread(pm10 - 25, np.exp(-lags / 2)) + 0.3 * winter
    columns = {
        "date": dates,
        "tmean": tmean.round(1),
        "pm10": pm10.round(1),
        "deaths": overdispersed(random, deaths * np.exp(risk + 0.06 * winter + trend), 500),
        "asthma": overdispersed(random, 2 * np.exp(attacks - 0.2 * (dates.day_of_week > 4)), 6),
    }
    return pd.DataFrame(columns)


def cities(random):
    tables = [
        city(random, 6, warmth, deaths).assign(city=name, country=country)
        for name, (country, warmth, deaths) in CITIES.items()
    ]
    return pd.concat(tables)[["city", "country", "date", "tmean", "deaths"]]


def districts(random, side=6):
    months, tables, pairs = pd.period_range("2015-01", "2020-12", freq="M"), [], []
    wet = np.sin(2 * np.pi * months.month.to_numpy() / 12)
    outbreaks = 0.25 * random.normal(size=len(months))
    for north, east in np.ndindex(side, side):
        name, people = f"D{north + 1}{east + 1}", int(random.lognormal(10.8, 0.5))
        rain = (100 + 50 * wet) * random.gamma(6, 1 / 6, len(months))
        strength = 0.3 + 0.4 * east / (side - 1)
        risk = strength * spread((rain - 100) / 100, np.array([0, 2, 2, 1]))
        level = 0.15 * north + 0.2 * random.normal() + 0.3 * np.roll(wet, 2) + outbreaks
        cases = overdispersed(random, people * 1e-4 * np.exp(risk + level), 15)
        columns = {"month": months, "rain": rain.round(), "cases": cases, "population": people}
        tables.append(pd.DataFrame({"district": name, **columns}))
        pairs += [(name, f"D{north}{east + 1}")] * (north > 0)
        pairs += [(name, f"D{north + 1}{east}")] * (east > 0)
    return pd.concat(tables), pd.DataFrame(pairs, columns=["district", "neighbour"])


def births(random, count=3000):
    weeks, towns = pd.date_range("2016-01-04", periods=260, freq="7D"), [*"ABCDEFGH"]
    pm25 = 12 + 4 * np.array([persistent(random, len(weeks), 0.5) for _ in towns]).clip(-2.5)
    air = pd.DataFrame(pm25.round(1), pd.Index(towns, name="town"), weeks.rename("date"))
    town, day = random.integers(len(towns), size=count), random.integers(280, 1820, count)
    window = pm25[town[:, None], day[:, None] // 7 - np.arange(12, 18)]
    is_girl = random.random(count) < 0.5
    weight = 3450 - 6 * (window - 12).sum(axis=1) - 120 * is_girl + 400 * random.normal(size=count)
    columns = {
        "town": np.array(towns)[town],
        "date": weeks[0] + pd.to_timedelta(day, "D"),
        "sex": np.where(is_girl, "F", "M"),
        "weight": weight.round().astype(int),
    }
    return pd.DataFrame(columns).sort_values("date"), air.stack().rename("pm25").reset_index()


def patients(random, count=800, weeks=52):
    people, doses = [], []
    for person in range(1, count + 1):
        dose = np.cumsum(random.random(weeks) < 0.2) % 2 * random.integers(1, 3)
        age = random.integers(50, 90)
        risk = 0.6 * spread(dose, np.exp(-np.arange(13) / 3)) + 0.03 * (age - 70)
        falls = np.flatnonzero(random.random(weeks) < -np.expm1(-0.008 * np.exp(risk)))
        last = min([*falls[:1], random.integers(26, weeks)])
        people.append((person, age, last, int(last in falls)))
        doses += [(person, week, dose[week]) for week in np.flatnonzero(dose[: last + 1])]
    return (
        pd.DataFrame(people, columns=["person", "age", "last_week", "fell"]),
        pd.DataFrame(doses, columns=["person", "week", "dose"]),
    )


if __name__ == "__main__":
    streams = np.random.default_rng(2027).spawn(5)
    tables = {"city": city(streams[0], 10, 11, 120), "cities": cities(streams[1])}
    tables["districts"], tables["neighbours"] = districts(streams[2])
    tables["births"], tables["air"] = births(streams[3])
    tables["patients"], tables["doses"] = patients(streams[4])
    for name, table in tables.items():
        table.to_csv(FOLDER / f"simulated_{name}.csv", index=False, float_format="%g")
