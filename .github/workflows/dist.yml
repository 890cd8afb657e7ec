# Builds the packages for a tag, and keeps them as the run's artifact "dist". It publishes nothing.
name: dist

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  # These need their own system's SDK.
  native:
    strategy:
      matrix:
        os: [macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with: { python-version: "3.15" }
      - uses: actions/setup-node@v7
        with: { node-version: 26 }
      - run: rustup default 1.100
      - run: |
          pip install maturin==1.17.3
          maturin build --locked --release --manifest-path bindings/python/Cargo.toml --out dist
          (cd bindings/node && npm ci && npm run build && cp dist/*.node ../../dist)
          cargo install --locked --path cli --root target
          tar -czf "dist/tickflake-${GITHUB_REF_NAME#v}-$(rustc --print host-tuple).tar.gz" LICENSE-* -C target/bin .
      - uses: actions/upload-artifact@v7
        with: { name: "${{ matrix.os }}", path: dist }

  dist:
    needs: native
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with: { python-version: "3.15" }
      - uses: actions/setup-node@v7
        with: { node-version: 26 }
      - run: rustup default 1.100 && rustup target add aarch64-unknown-linux-gnu
      - uses: mamba-org/setup-micromamba@v3
      - uses: actions/download-artifact@v8
        with: { path: target/native, merge-multiple: true }
      - run: scripts/dist target/native/*
      - run: scripts/check-dist
      - uses: actions/upload-artifact@v7
        with: { name: dist, path: dist }
