# Pushes the patch of bot_refresh.yaml to the bot's branch. GitHub takes this workflow from main, and it
# checks out only main, so nothing of the pull request runs where the token is.
name: Commit after a bot

on:
  workflow_run:
    workflows: [Refresh after a bot]
    types: [completed]
    branches: ["renovate/**", "dependabot/**"]

permissions:
  actions: read

jobs:
  commit:
    # A pull request can change the other workflow, so its conditions are not trusted.
    if: >-
      github.event.workflow_run.conclusion == 'success'
      && github.event.workflow_run.head_repository.full_name == github.repository
      && (github.event.workflow_run.actor.login == 'renovate[bot]'
      || github.event.workflow_run.actor.login == 'dependabot[bot]')
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    environment: bots
    steps:
      - uses: actions/download-artifact@v8.0.1
        with:
          name: refresh
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}
          path: ${{ runner.temp }}/refresh
      # A push with the job's own token would not get the checks run on the new commit.
      - id: app
        uses: actions/create-github-app-token@v3.1.1
        with:
          client-id: ${{ vars.APP_CLIENT_ID }}
          private-key: ${{ secrets.APP_KEY }}
          permission-contents: write
      - uses: actions/checkout@v7.0.1
        with:
          token: ${{ steps.app.outputs.token }}
      - env:
          BRANCH: ${{ github.event.workflow_run.head_branch }}
          COMMIT: ${{ github.event.workflow_run.head_sha }}
          PATCH: ${{ runner.temp }}/refresh/refresh.patch
        run: bash .github/scripts/push_refresh.sh
