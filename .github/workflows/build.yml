name: Build

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: bash .ci/run

  standalone:
    strategy:
      fail-fast: false
      matrix:
        include:
          # A Linux build runs only where glibc is as new as the builder's, so this is the oldest supported runner.
          - os: ubuntu-24.04
            python: xvfb-run -a -s "-screen 0 1366x768x24 -noreset" .venv/bin/python
          - os: windows-latest
            python: .venv/Scripts/python
          - os: macos-latest
            python: .venv/bin/python
    name: standalone (${{ matrix.os }})
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.13"
      - name: Install a virtual screen
        if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install -y fonts-dejavu-core xauth xdotool xvfb
      - run: python run.py setup
      - run: python run.py test -q
      - run: python run.py build
      - name: Smoke test
        run: ${{ matrix.python }} packaging/smoke.py --keep build/smoke
      - uses: actions/upload-artifact@v7
        with:
          name: triwise-${{ runner.os }}
          path: dist/triwise-*
          if-no-files-found: error
      - uses: actions/upload-artifact@v7
        with:
          name: screenshot-and-pdfs-${{ runner.os }}
          path: build/smoke
