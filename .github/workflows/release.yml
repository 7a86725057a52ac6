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
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-java@v4
        with: {distribution: temurin, java-version: 25}
      - uses: actions/download-artifact@v4
        with: {pattern: natives-*, path: build/natives, merge-multiple: true}
      - run: |
          ./gradlew -Pnatives=build/natives dist assemble
          tar --create --gzip --file build/updraft-dist.tar.gz --directory build dist
      - if: github.ref_type == 'tag'
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --draft build/updraft-dist.tar.gz java/{library,spark}/build/libs/*.jar
