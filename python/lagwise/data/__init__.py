"""The data that ship with lagwise. All but the first are simulated: see README.md here."""

from pathlib import Path

_FOLDER = Path(__file__).parent

US_ECONOMY = _FOLDER / "us_economy.csv"
SIMULATED_CITY = _FOLDER / "simulated_city.csv"
SIMULATED_CITIES = _FOLDER / "simulated_cities.csv"
SIMULATED_DISTRICTS = _FOLDER / "simulated_districts.csv"
SIMULATED_NEIGHBOURS = _FOLDER / "simulated_neighbours.csv"
SIMULATED_BIRTHS = _FOLDER / "simulated_births.csv"
SIMULATED_AIR = _FOLDER / "simulated_air.csv"
SIMULATED_PATIENTS = _FOLDER / "simulated_patients.csv"
SIMULATED_DOSES = _FOLDER / "simulated_doses.csv"
