name: Release

on:
  push:
    tags: ['v*']
  workflow_dispatch:

permissions:
  contents: read

jobs:
  # Zig links these against glibc 2.28.
  linux:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: ./dev cross linux-x86_64 linux-aarch64
      - uses: actions/upload-artifact@v4
        with: {name: natives-linux, path: build/natives}

  # These are built with each system's own linker.
  hosted:
    strategy:
      matrix:
        include:
          - {runner: windows-2025, platform: windows-x86_64, file: updraft.dll}
          - {runner: macos-15, platform: macos-aarch64, file: libupdraft.dylib}
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - shell: bash
        run: |
          rustup update stable
          cargo build --locked --release --package updraft-jni
          mkdir -p "build/natives/${{ matrix.platform }}"
          cp "target/release/${{ matrix.file }}" "build/natives/${{ matrix.platform }}/"
      - uses: actions/upload-artifact@v4
        with:
          name: natives-${{ matrix.platform }}
          path: build/natives

  package:
    needs: [linux, hosted]
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-java@v4
        with: {distribution: temurin, java-version: 25}
      - uses: actions/download-artifact@v4
        with: {pattern: natives-*, path: build/natives, merge-multiple: true}
      - run: |
          ./gradlew -Pnatives=build/natives dist assemble
          tar --create --gzip --file build/updraft-dist.tar.gz --directory build dist
          mkdir release
          cp build/updraft-dist.tar.gz java/{library,spark}/build/libs/*.jar release/
      - uses: actions/upload-artifact@v4
        with: {name: release, path: release}

  # The files that will be released, on each platform. The runners have no GPU, so the conformance cases
  # run on whatever device there is, and the native library is tested with its interpreter.
  test:
    needs: package
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, windows-2025, macos-15]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    defaults:
      run: {shell: bash}
    steps:
      - uses: actions/setup-java@v4
        with: {distribution: temurin, java-version: 25}
      - uses: actions/download-artifact@v4
        with: {name: release}
      - run: |
          tar --extract --gzip --file updraft-dist.tar.gz
          separator=:
          [[ $RUNNER_OS == Windows ]] && separator=';'
          path="dist/lib/updraft.jar${separator}dist/lib/programs/*${separator}dist/lib/tools/*"
          run() { java -ea --enable-native-access=ALL-UNNAMED -Dtornado.recover.bailout=false -cp "$path" "$@"; }
          run fidelity.Main
          run -Dupdraft.interpreter=sm_90 dev.updraft.launcher.TestRunner FAILURES \
            dev.updraft.device.{Subgroup,Throwing,KernelException,Atomics,LeastInteger,MatrixOperations}Test

  draft:
    needs: test
    if: github.ref_type == 'tag'
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with: {name: release, path: release}
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: gh release create "$GITHUB_REF_NAME" --draft release/*
