name: Drift

on:
  schedule:
    - cron: "17 3 * * *"

permissions:
  contents: read
  id-token: write

jobs:
  drift:
    runs-on: ubuntu-24.04
    timeout-minutes: 50
    env:
      RULES_TERRAFORM_SEAL_TO: ${{ vars.SEAL_TO }}
    steps:
      - uses: actions/checkout@v7.0.1
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
        with:
          region: ${{ vars.AWS_REGION }}
          role: ${{ vars.PLAN_ROLE }}
      - name: Look for changes that were made outside
        run: >-
          exec "$STACK" plan -refresh-only -detailed-exitcode
          -input=false -lock=false -summary="$RUNNER_TEMP/drift.md"
      - if: ${{ !cancelled() }}
        uses: ./.github/actions/report
        with:
          topic: drift
          heading: The nightly look for changes that were made outside.
          summary: ${{ runner.temp }}/drift.md
