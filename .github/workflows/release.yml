name: Release

on:
  push:
    tags: ["v*"]
  # A rehearsal: the archives are kept as artifacts, and nothing is published.
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          # A program starts only on a glibc as new as its builder's, and this image has 2.31.
          - { os: ubuntu-24.04, container: "rust:1.95-bullseye", features: vendored-openssl }
          - { os: ubuntu-24.04-arm, container: "rust:1.95-bullseye", features: vendored-openssl }
          - { os: macos-15, features: vendored-openssl }
          - { os: macos-15-intel, features: vendored-openssl }
          # Windows has TLS of its own.
          - { os: windows-2025 }
    runs-on: ${{ matrix.os }}
    container: ${{ matrix.container }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Build
        env:
          FEATURES: ${{ matrix.features }}
        run: cargo build --release --locked --features "$FEATURES"
      - name: Check that the tag is the version
        if: github.event_name == 'push'
        run: test "$(target/release/testcast --version)" = "testcast ${GITHUB_REF_NAME#v}"
      - name: Predict for a commit, as this is the only test on some systems
        run: |
          git init --quiet "$RUNNER_TEMP/sample"
          cp -R Cargo.toml src "$RUNNER_TEMP/sample"
          git -C "$RUNNER_TEMP/sample" add .
          git -C "$RUNNER_TEMP/sample" -c user.name=sample -c user.email=sample@example.org commit --quiet -m Sample
          echo 'fn edited() {}' >>"$RUNNER_TEMP/sample/src/config.rs"
          target/release/testcast -C "$RUNNER_TEMP/sample" predict --base HEAD --budget 10%
      - name: Pack
        run: |
          archive="testcast-$RUNNER_OS-$RUNNER_ARCH.tar.gz"
          program=testcast
          if [ "$RUNNER_OS" = Windows ]; then program=testcast.exe; fi
          cp "target/release/$program" .
          "./$program" man --out man
          tar -czf "$archive" "$program" man docs README.md CHANGELOG.md LICENSE-*
          openssl dgst -sha256 -r "$archive" | tr -d '\r' >"$archive.sha256"
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.os }}
          path: testcast-*.tar.gz*
          if-no-files-found: error

  publish:
    needs: build
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes testcast-*
