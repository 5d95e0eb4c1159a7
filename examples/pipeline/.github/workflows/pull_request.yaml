name: Pull request

on:
  pull_request:
    branches: [main]
  merge_group:

# The comment must show the newest commit.
concurrency:
  group: pull-request-${{ github.ref }}
  cancel-in-progress: true

permissions:
  contents: read

jobs:
  # This job has no login, so it also runs for forks and in a merge queue.
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 50
    steps:
      - uses: actions/checkout@v7.0.1
        with:
          persist-credentials: false
      - uses: bazel-contrib/setup-bazel@0.19.0
        with:
          repository-cache: true
      # This fails for a binary that lacks what a tf_binary directive gives, such as the policy.
      - run: bazel run @rules_terraform//terraform:generate -- -check
      - run: bazel run @rules_terraform//terraform:lock -- -check
      - run: bazel test --keep_going --test_tag_filters=-requires-network //...
      - run: bazel run @rules_terraform//terraform:stack -- check

  plan:
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-24.04
    timeout-minutes: 50
    permissions:
      contents: read
      id-token: write
      pull-requests: write
    env:
      RULES_TERRAFORM_SEAL_TO: ${{ vars.SEAL_TO }}
    steps:
      - uses: actions/checkout@v7.0.1
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: ./.github/actions/setup
        with:
          region: ${{ vars.AWS_REGION }}
          role: ${{ vars.PLAN_ROLE }}
      - name: Plan the affected roots
        run: >-
          exec "$STACK" plan -affected="origin/$GITHUB_BASE_REF" -destroy-removed
          -input=false -lock=false -out="$RUNNER_TEMP/review"
      - uses: actions/upload-artifact@v7.0.0
        with:
          name: review-${{ github.event.pull_request.number }}
          path: ${{ runner.temp }}/review
          if-no-files-found: error
          include-hidden-files: true
          overwrite: true
          retention-days: 90
      - if: ${{ !cancelled() }}
        uses: ./.github/actions/report
        with:
          topic: plan
          heading: Approving and merging this pull request approves these changes.
          summary: ${{ runner.temp }}/review/summary.md
          pull-request: ${{ github.event.pull_request.number }}
