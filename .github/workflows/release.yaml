# A tag that equals Cargo.toml's version gives an image and a draft release.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/ci.yaml

  programs:
    strategy:
      matrix:
        include:
          - {arch: amd64, runner: ubuntu-24.04}
          - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Check that the tag is the version
        run: test "$GITHUB_REF_NAME" = "$(scripts/release version)"
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: scripts/release programs
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.arch }}
          path: target/dist/programs/${{ matrix.arch }}

  publish:
    needs: [test, programs]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          path: target/dist/programs
      - run: echo "IMAGE=ghcr.io/${GITHUB_REPOSITORY,,}" >>"$GITHUB_ENV"
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: scripts/install-tools release
      - run: scripts/release archives
      - run: scripts/release manifests
      - run: scripts/release image
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          buildah login --username "$GITHUB_ACTOR" --password-stdin "${IMAGE%%/*}" <<<"$GH_TOKEN"
          buildah manifest push --all "$IMAGE:$GITHUB_REF_NAME" "docker://$IMAGE:$GITHUB_REF_NAME"
          cd target/dist/files
          sums=$(sha256sum -- *)
          echo "$sums" >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes -- *
