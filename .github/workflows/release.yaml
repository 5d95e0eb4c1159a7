name: Release

on:
  push:
    tags: ["v*.*.*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  helpers:
    strategy:
      matrix:
        include:
          - { platform: linux_amd64, os: ubuntu-24.04, conda: linux-64, cpu: x86_64 }
          - { platform: linux_arm64, os: ubuntu-24.04-arm, conda: linux-aarch64, cpu: aarch64 }
          - { platform: darwin_amd64, os: macos-15-intel }
          - { platform: darwin_arm64, os: macos-15 }
          - { platform: windows_amd64, os: windows-2022 }
    runs-on: ${{ matrix.os }}
    env:
      USE_BAZEL_VERSION: 9.x
      # The oldest C library on which the Linux helpers must run.
      GLIBC: "2.17"
      # Git for Windows would take a label for a path.
      MSYS_NO_PATHCONV: 1
      MSYS2_ARG_CONV_EXCL: "*"
    steps:
      - uses: actions/checkout@v4
      - uses: bazel-contrib/setup-bazel@0.15.0
      - if: runner.os == 'Linux'
        uses: mamba-org/setup-micromamba@v2
      - if: runner.os == 'Linux'
        name: Build against the old C library, and check that no newer one is needed
        run: |
          micromamba create --yes --override-channels --channel conda-forge --prefix "$RUNNER_TEMP/cc" \
            "gcc_${{ matrix.conda }}" "sysroot_${{ matrix.conda }}=$GLIBC"
          # That compiler would make every program look for libraries in the compiler's own directory.
          sed -i 's/%{!static:-rpath [^}]*}//' "$RUNNER_TEMP"/cc/lib/gcc/*/*/specs
          bazel build --repo_env=CC="$RUNNER_TEMP/cc/bin/${{ matrix.cpu }}-conda-linux-gnu-gcc" //crates:helpers
          cargo xtask dist --only helpers --helpers bazel-bin/crates --glibc "$GLIBC"
      - if: runner.os != 'Linux'
        run: |
          bazel build //crates:helpers
          cargo xtask dist --only helpers --helpers bazel-bin/crates
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: dist/*-${{ matrix.platform }}.tar.gz
          if-no-files-found: error

  release:
    needs: helpers
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - name: Make the archive, and a draft release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          url="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME"
          # A release's assets have no directories, so they cannot hold a registry.
          install=$(cargo xtask dist --only archive --flat --url "$url")
          if [ ! -f "dist/rules_terraform-rs.${GITHUB_REF_NAME#v}.tar.gz" ]; then
            echo "The tag is not the version in Cargo.toml." >&2
            exit 1
          fi
          gh release create "$GITHUB_REF_NAME" --draft --generate-notes \
            --notes "$(printf '~~~starlark\n%s\n~~~' "$install")" dist/*
