# Runs the project's CI script on a hosted machine. That has no GPU, so GPU tests are skipped.
name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 75
    steps:
      - uses: actions/checkout@v4
      - run: docker build --tag warpline-ci .ci
      - run: docker run --rm --volume "$PWD:/warpline" warpline-ci .ci/run
