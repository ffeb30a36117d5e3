# Set the repository variable IMAGE_REPOSITORY to HOST/PATH. Unless that is GitHub's
# own registry, also set the secrets REGISTRY_USERNAME and REGISTRY_PASSWORD.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions:
  contents: read

jobs:
  ci:
    uses: ./.github/workflows/ci.yaml

  release:
    needs: ci
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: write # the release
      packages: write # the image
      id-token: write # signatures are bound to this workflow, so there is no key to keep
    env:
      REPOSITORY: ${{ vars.IMAGE_REPOSITORY }}
      TAG: ${{ github.ref_name }}
    defaults:
      run:
        shell: bash
    steps:
      - name: Check the settings
        run: |
          : "${REPOSITORY:?set the repository variable IMAGE_REPOSITORY}"
          [[ $TAG =~ ^v[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.]+)?$ ]] || { echo "want a tag such as v1.2.3 or v1.2.3-rc.1"; exit 1; }
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-go@v7
        with:
          go-version: 1.26.x
          check-latest: true
          cache: false # nothing that another run wrote goes into a release
      - uses: sigstore/cosign-installer@v4.1.2 # it has no tag v4
      - name: Log in
        env:
          USERNAME: ${{ secrets.REGISTRY_USERNAME || github.actor }}
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD || github.token }}
        run: cosign login "${REPOSITORY%%/*}" --username "$USERNAME" --password-stdin <<<"$PASSWORD"
      - name: Push and sign the image
        run: |
          make --no-print-directory image VERSION="$TAG" PUSH="$REPOSITORY" >"$RUNNER_TEMP/image.txt"
          mv "$RUNNER_TEMP/image.txt" dist/
          cosign sign --yes --recursive "$(cat dist/image.txt)"
      - name: Package the chart and the YAML files
        run: |
          tools/install helm
          sed -i "s|^  repository: certlet$|  repository: $REPOSITORY|" deploy/chart/certlet/values.yaml
          .tools/bin/helm package deploy/chart/certlet --version "${TAG#v}" --app-version "$TAG" --destination dist
          for file in standalone standalone-guarded plugin plugin-guarded crds; do
            sed "s|image: certlet:dev$|image: $(cat dist/image.txt)|" "deploy/$file.yaml" >"dist/$file.yaml"
          done
      - name: Publish
        working-directory: dist
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          sums=$(sha256sum -- *)
          echo "$sums" >SHA256SUMS
          cosign sign-blob --yes --bundle SHA256SUMS.bundle SHA256SUMS
          flags=(--verify-tag --generate-notes)
          [[ $TAG != *-* ]] || flags+=(--prerelease)
          gh release create "$TAG" "${flags[@]}" -- *
