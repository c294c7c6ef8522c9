"""Fuzzes one target: main.py TARGET FOLDER [options of libFuzzer].

The folder keeps the corpus. An input that raises anything but `DataError` is saved there, one for
each place that raises, and the run goes on.
"""

import os
import sys
import traceback
import warnings
from importlib import import_module
from pathlib import Path

import atheris

name, folder, *options = sys.argv[1:]
with atheris.instrument_imports(include=["lagwise"]):
    from targets import TARGETS

    import lagwise

    import_module(
        {"tables": "lagwise.files.reading", "loader": "lagwise.storage.netcdf"}.get(name, "lagwise")
    )

(target, seeds), corpus = TARGETS[name], Path(folder) / name
corpus.mkdir(parents=True, exist_ok=True)
for number, seed in enumerate(seeds()):
    (corpus / f"seed-{number}").write_bytes(seed)
warnings.simplefilter("ignore")


def attempt(data: bytes) -> None:
    try:
        target(data)
    except lagwise.DataError:
        pass
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        last = [frame for frame in frames if f"{os.sep}lagwise{os.sep}" in frame.filename] or frames
        place = f"{Path(last[-1].filename).stem}-{last[-1].lineno}-{type(error).__name__}"
        if not (path := corpus.with_name(f"{name}-failure-{place}")).exists():
            path.write_bytes(data)
            traceback.print_exc()


atheris.Setup([sys.argv[0], str(corpus), f"-artifact_prefix={corpus}-failure-", *options], attempt)
atheris.Fuzz()
