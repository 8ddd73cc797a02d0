name: Huge tests

on:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-24.04
    container:
      image: python:3.11-bookworm
      options: --privileged # for the sandbox
    timeout-minutes: 300
    steps:
      - uses: actions/checkout@v7
      - run: echo 0 > /proc/sys/kernel/apparmor_restrict_unprivileged_userns
      - run: python3 scripts/test.py -m huge
