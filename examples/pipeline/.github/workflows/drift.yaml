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
    steps:
      - uses: actions/checkout@v4
      - uses: bazel-contrib/setup-bazel@0.15.0
        with:
          repository-cache: true
      - uses: aws-actions/configure-aws-credentials@v4
        with:
          aws-region: ${{ vars.AWS_REGION }}
          role-to-assume: ${{ vars.PLAN_ROLE }}
      - name: Look for changes that were made outside
        run: bazel run @rules_terraform//terraform:stack -- plan -refresh-only -detailed-exitcode -lock=false -summary=drift.md
      - name: Show the summary
        if: ${{ !cancelled() && hashFiles('drift.md') != '' }}
        run: cat drift.md >> "$GITHUB_STEP_SUMMARY"
