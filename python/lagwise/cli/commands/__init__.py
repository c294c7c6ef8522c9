"""Each module here is the subcommand of its name, and defines it as the function `command`.

Import pandas and the rest of lagwise inside that function, so that `--help` starts fast.
"""
