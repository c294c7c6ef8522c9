"""The data that ships with lagwise. README.md in this folder has its source."""

from pathlib import Path

US_ECONOMY = Path(__file__).with_name("us_economy.csv")
