name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-24.04
    container:
      image: python:3.11-bookworm
      options: --privileged # for the sandbox
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v7
      - run: echo 0 > /proc/sys/kernel/apparmor_restrict_unprivileged_userns
      - run: bash .ci/run

  # The tool itself, and a load test, on each OS.
  native:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, platform: linux-cpu }
          - { runner: windows-2022, platform: win-cpu }
          - { runner: macos-15, platform: osx-aarch64-cpu }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 40
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - uses: actions/setup-java@v5
        with:
          distribution: temurin
          java-version: "21"
      - name: Set up the sandbox
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update --quiet=2
          sudo apt-get install --yes --quiet=2 bubblewrap
          sudo sysctl --ignore kernel.apparmor_restrict_unprivileged_userns=0
      - run: python -m pip install ".[dev]"
      - run: python -m pytest tests/recipes/test_recipes.py tests/sources/test_sources.py -k "not little_memory and not saves_it and not schemas"
      - run: packager bundle --static --version 2.6.2 --platform linux-cpu win-cpu osx-aarch64-cpu --out all
      - run: grep -h '"identity"' all/*/*/*/manifest.json | sort > identities.txt
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.runner }}
          path: identities.txt
      - run: packager bundle --static --platform ${{ matrix.platform }}
      - run: packager verify-load --require ran

  # Every host must make the same bundles.
  same-bytes:
    needs: native
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/download-artifact@v8
      - run: diff --from-file=ubuntu-24.04/identities.txt windows-2022/identities.txt macos-15/identities.txt
