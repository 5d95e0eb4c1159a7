name: Plan

on: pull_request

concurrency: plan-${{ github.ref }}

permissions:
  contents: read
  id-token: write
  pull-requests: write

jobs:
  plan:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: bazel-contrib/setup-bazel@0.15.0
        with:
          repository-cache: true
      - uses: aws-actions/configure-aws-credentials@v4
        with:
          aws-region: ${{ vars.AWS_REGION }}
          role-to-assume: ${{ vars.PLAN_ROLE }}
      - name: Check
        run: bazel test --keep_going --test_tag_filters=-requires-network //...
      - name: Plan the affected roots
        run: bazel run @rules_terraform//terraform:stack -- plan -affected="origin/$GITHUB_BASE_REF" -lock=false -summary=review/summary.md
      - name: Comment
        if: ${{ !cancelled() && hashFiles('review/summary.md') != '' }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.number }}
        run: gh pr comment "$NUMBER" --edit-last --create-if-none --body-file review/summary.md
