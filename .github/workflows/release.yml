name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      matrix:
        # The oldest Linux on offer, so that the programs start on newer ones too.
        os: [ubuntu-22.04, ubuntu-22.04-arm, macos-15, macos-15-intel, windows-2022]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Build
        run: |
          # Windows has TLS of its own.
          if [ "$RUNNER_OS" = Windows ]; then
            cargo build --release --locked
          else
            cargo build --release --locked --features vendored-openssl
          fi
      - name: Check that the tag is the version
        run: test "$(target/release/testcast --version)" = "testcast ${GITHUB_REF_NAME#v}"
      - name: Pack
        run: |
          archive="testcast-$RUNNER_OS-$RUNNER_ARCH.tar.gz"
          program=testcast
          if [ "$RUNNER_OS" = Windows ]; then program=testcast.exe; fi
          tar -czf "$archive" -C target/release "$program"
          openssl dgst -sha256 -r "$archive" | tr -d '\r' >"$archive.sha256"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.os }}
          path: testcast-*.tar.gz*

  publish:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes testcast-*
