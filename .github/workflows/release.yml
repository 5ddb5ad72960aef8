# A tag such as v2.0.0 builds every package, and attaches them to a draft of a release. Nothing goes to a registry.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  command:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: make dist-command
      - name: Check that the archive has the tag's version, and serves a lock
        run: |
          tar -xzf "target/dist/lockstock-${GITHUB_REF_NAME#v}"-*.tar.gz -C "$RUNNER_TEMP" --strip-components 1
          tests/first-lock archive "$RUNNER_TEMP/lockstock" serve --data-dir "$RUNNER_TEMP/data"
      - uses: actions/upload-artifact@v4
        with:
          name: command-${{ matrix.runner }}
          path: target/dist

  image:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
      - run: |
          version=${GITHUB_REF_NAME#v}
          docker build --tag "lockstock:$version" .
          tests/first-lock image docker run --rm --network host "lockstock:$version" serve
          mkdir -p target/dist
          docker save "lockstock:$version" | gzip > "target/dist/lockstock-image-$version-$(uname -m).tar.gz"
        shell: bash
      - uses: actions/upload-artifact@v4
        with:
          name: image-${{ matrix.runner }}
          path: target/dist

  release:
    needs: [command, image]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
      - run: make dist-clients
      - uses: actions/download-artifact@v5
        with:
          path: target/dist
          merge-multiple: true
      - run: shasum -a 256 -- lockstock* > SHA256SUMS
        working-directory: target/dist
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes-file docs/upgrading.md target/dist/*
        env:
          GH_TOKEN: ${{ github.token }}
