name: Tests and wheels

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  tests:
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.system }}
    defaults:
      run:
        shell: bash
    env:
      OPENBLAS_NUM_THREADS: "1"
      CMAKE_ARGS: -DLAGWISE_INSTRUCTION_SETS=native -DLAGWISE_TESTS=ON
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: python -m pip install "pip>=25.1" cmake
      - run: python -m pip install --group test --config-settings build-dir=build/release .
      - run: ctest --test-dir build/release --build-config Release --parallel --output-on-failure --no-tests=error
      - run: pytest --quiet --numprocesses auto --dist loadfile

  style:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: scripts/lint
      - run: scripts/docs

  wheels:
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.system }}
    steps:
      - uses: actions/checkout@v4
      - run: pipx run cibuildwheel --output-dir wheels
      - uses: actions/upload-artifact@v4
        with:
          name: wheels-${{ matrix.system }}
          path: wheels/*.whl
