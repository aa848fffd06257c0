name: test
on:
  pull_request:
  push:
    branches: [main]
permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-24.04
    # The tests install Debian's packages, and confine processes, which Docker's own filter would get in the way of.
    container:
      image: rust:1-bookworm
      options: --privileged
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: |
          git config --global --add safe.directory "$PWD"
          apt-get update -qq && apt-get install -y -qq python3-venv
          rustup component add clippy rustfmt
          bash .ci/run

  macos:
    runs-on: macos-15
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup update stable --no-self-update && tests/install.d/clients && tests/install.d/verifier
      - name: The crates' own tests
        run: cargo test --locked --workspace --exclude approvald
      - name: The end-to-end tests that need none of Linux's tools
        run: cargo test --locked --test e2e -- approvals audit guard hosts night policy saved setup --skip confine
      - run: scripts/check-install npm
