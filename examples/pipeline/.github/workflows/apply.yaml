name: Apply

on:
  push:
    branches: [main]
  workflow_dispatch:

# One run at a time. If GitHub drops a queued run, the next one finds its roots still pending.
concurrency: apply-${{ github.ref }}

permissions:
  actions: read
  contents: write
  id-token: write
  pull-requests: write

jobs:
  find:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      actions: read
      contents: read
      pull-requests: read
    outputs:
      pull-request: ${{ steps.find.outputs.pull-request }}
      run: ${{ steps.find.outputs.run }}
      artifact: ${{ steps.find.outputs.artifact }}
    steps:
      - if: github.ref != 'refs/heads/main'
        run: |
          echo "::error::Only main is applied, and this is $GITHUB_REF."
          exit 1
      - uses: actions/checkout@v7.0.1
        with:
          persist-credentials: false
      - name: Find the merged pull request and its review
        id: find
        env:
          GH_TOKEN: ${{ github.token }}
        run: bash .github/scripts/find_review.sh

  dev:
    needs: find
    uses: ./.github/workflows/wave.yaml
    secrets: inherit
    with:
      environment: dev
      wave: "0"
      pull-request: ${{ needs.find.outputs.pull-request }}
      approved-run: ${{ needs.find.outputs.run }}
      approved-artifact: ${{ needs.find.outputs.artifact }}

  # The last job names no wave, so that it applies all that remain.
  prod:
    needs: [find, dev]
    if: ${{ !cancelled() && needs.dev.result == 'success' }}
    uses: ./.github/workflows/wave.yaml
    secrets: inherit
    with:
      environment: prod
      pull-request: ${{ needs.find.outputs.pull-request }}
      approved-run: ${{ needs.find.outputs.run }}
      approved-artifact: ${{ needs.find.outputs.artifact }}
