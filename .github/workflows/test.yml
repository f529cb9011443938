name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ubuntu:
    runs-on: ubuntu-26.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
      - uses: astral-sh/setup-uv@v8.1.0
      - uses: actions/setup-node@v6
        with:
          node-version: 26
      - uses: mamba-org/setup-micromamba@v2
      - name: Allow Chromium's sandbox, which AppArmor denies to the runner's build
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: scripts/check-js
      - run: scripts/test

  windows:
    strategy:
      fail-fast: false
      matrix:
        os: [windows-2022, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
      - uses: astral-sh/setup-uv@v8.1.0
      - run: Set-DisplayResolution -Width 1920 -Height 1080 -Force
        shell: powershell
      - run: scripts\test.cmd
        shell: cmd
      - name: The device contract, with Graphics Capture
        if: ${{ !cancelled() }}
        run: uv run --locked --extra wgc ok doctor --deep
