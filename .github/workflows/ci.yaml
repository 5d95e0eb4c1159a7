name: CI

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  offline:
    name: Lint, and the tests on loopback
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      # Bazel's Linux sandbox needs user namespaces.
      - run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run

  slow:
    name: The slow cases on loopback
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      # Bazel's Linux sandbox needs user namespaces.
      - run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: cargo xtask test --slow

  online:
    name: rules_rust and the public registries
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, macos-15, windows-2025]
        bazel: [8.x, 9.x]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    env:
      USE_BAZEL_VERSION: ${{ matrix.bazel }}
      RULES_TERRAFORM_TOOLS: ${{ github.workspace }}/target/release
      # Git for Windows would take a label for a path.
      MSYS_NO_PATHCONV: 1
      MSYS2_ARG_CONV_EXCL: "*"
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - uses: bazel-contrib/setup-bazel@0.15.0
        with:
          bazelisk-cache: true
          disk-cache: ${{ matrix.os }}-${{ matrix.bazel }}
          repository-cache: true
      - run: cargo build --release --locked
      - run: bazel test --test_output=errors //...
      - working-directory: examples/basic
        run: |
          bazel run //app:providers_lock.update
          bazel test //...
          bazel run //app:terraform -- plan
          bazel run //tofu_app:tofu -- plan
      - working-directory: examples/stack
        run: |
          bazel test //...
          bazel run //:infra -- apply -auto-approve
          bazel run //:infra -- plan -detailed-exitcode
