# Sourced by the other scripts: makes .venv with the build tools, and puts it on the PATH.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

if [[ ! -x $root/.venv/bin/pip ]]; then
  python=${PYTHON:-python3}
  "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' || {
    echo "lagwise needs Python 3.11 or later. Set PYTHON to one." >&2
    exit 1
  }
  echo "Making a Python environment in $root/.venv" >&2
  "$python" -m venv "$root/.venv"
fi
export PATH=$root/.venv/bin:$PATH

python -c '
import sys, tomllib
print(*tomllib.load(sys.stdin.buffer)["build-system"]["requires"], sep="\n")
' <"$root/pyproject.toml" >"$root/.venv/build-requirements.txt"
# Python compiles the few modules that it imports far sooner than pip would compile them all.
unset PYTHONDONTWRITEBYTECODE
pip=(pip install --quiet --disable-pip-version-check --no-compile)
"${pip[@]}" "pip>=25.1" cmake ninja --requirement "$root/.venv/build-requirements.txt"

# Installs lagwise as a user gets it, passing its arguments to pip. The build folder is kept, so
# that only changed files are compiled again. Unless CMAKE_ARGS names other instruction sets, only
# this processor's best is built.
install_lagwise() {
  echo "Installing lagwise. The first build takes a minute or two." >&2
  (cd "$root" && CMAKE_ARGS="-DLAGWISE_INSTRUCTION_SETS=native ${CMAKE_ARGS:-}" \
    "${pip[@]}" --no-build-isolation --config-settings build-dir=build/release "$@" .)
}
