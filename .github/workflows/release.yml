name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        # The oldest images, since a program needs the C library that it was built against or a later one.
        runner: [ubuntu-22.04, ubuntu-22.04-arm, macos-15-intel, macos-15]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install stable --profile minimal --no-self-update && rustup default stable
      - run: scripts/release dist
      - name: Check that the tag names this version
        run: ls "dist/approvald-${GITHUB_REF_NAME#v}-"*.tar.gz
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: dist

  publish:
    needs: build
    runs-on: ubuntu-24.04
    environment: release
    permissions:
      contents: write
      id-token: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - name: Pack for npm, and try the packages
        env:
          REPOSITORY: ${{ github.server_url }}/${{ github.repository }}
        run: |
          node scripts/npm/pack.mjs npm dist/*.tar.gz
          scripts/check-npm npm
      - name: Publish the archives with their checksums
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          (cd dist && sha256sum --check ./*.sha256 && cat ./*.sha256 >SHA256SUMS)
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/*
      - name: Publish to npm, the platforms first
        env:
          NPM_TOKEN: ${{ secrets.NPM_TOKEN }}
        run: |
          registry=$(npm config get registry)
          npm config set "${registry#https:}:_authToken" "$NPM_TOKEN"
          for package in npm/approvald-{linux,darwin}-*.tgz "npm/approvald-${GITHUB_REF_NAME#v}.tgz"; do
            npm publish "./$package" --access public --provenance
          done
      - name: Publish the crates, with the address at which cargo binstall finds the archives
        env:
          CARGO_REGISTRY_TOKEN: ${{ secrets.CARGO_REGISTRY_TOKEN }}
          REPOSITORY: ${{ github.server_url }}/${{ github.repository }}
        run: |
          rustup update stable
          sed -i "s|^readme = .*|&\nrepository = \"$REPOSITORY\"|" Cargo.toml
          cargo publish --workspace --exclude approvald-fixture --locked --allow-dirty
