# A bot's edit leaves BUILD files, locks and pins stale. This works out what they must become, and
# bot_commit.yaml pushes that. It runs the pull request's code, so it has no secret and can only read.
name: Refresh after a bot

on:
  pull_request:
    branches: [main]

concurrency:
  group: bot-refresh-${{ github.ref }}
  cancel-in-progress: true

permissions:
  contents: read

jobs:
  refresh:
    # The sender is whoever has pushed, so the commit that comes of this does not start it again.
    if: github.event.sender.login == 'renovate[bot]' || github.event.sender.login == 'dependabot[bot]'
    runs-on: ubuntu-24.04
    timeout-minutes: 50
    steps:
      - uses: actions/checkout@v7.0.1
        with:
          # The patch is for the branch, and not for its merge with main.
          ref: ${{ github.event.pull_request.head.sha }}
          persist-credentials: false
      - uses: bazel-contrib/setup-bazel@0.19.0
        with:
          repository-cache: true
      - run: bash .github/scripts/refresh.sh
      - run: |
          git add --all
          git diff --cached --binary --no-renames > "$RUNNER_TEMP/refresh.patch"
      - uses: actions/upload-artifact@v7.0.0
        with:
          name: refresh
          path: ${{ runner.temp }}/refresh.patch
          if-no-files-found: error
          overwrite: true
          retention-days: 7
