#!/usr/bin/env bash
# Finds the pull request that this commit has merged, and the review that its comment showed then.
# Sets the outputs `pull-request`, `run` and `artifact`, as far as it gets.
set -euo pipefail

api="$GITHUB_API_URL/repos/$GITHUB_REPOSITORY"

stop_without_review() {
  echo "::notice::Every change will ask for approval, because $1."
  exit 0
}

pull=$(gh api "$api/commits/$GITHUB_SHA/pulls" |
  jq 'map(select(.merged_at != null and .base.ref == env.GITHUB_REF_NAME)) | first // empty')
[ -n "$pull" ] || stop_without_review "this commit has merged no pull request"
of_pull() { jq --raw-output "$1" <<< "$pull"; }
echo "pull-request=$(of_pull .number)" >> "$GITHUB_OUTPUT"

# The run for the push has had that approval already.
[ "$GITHUB_EVENT_NAME" = push ] || stop_without_review "this run was started by hand"

# A fork can change the workflow, and upload whatever it likes.
[ "$(of_pull .head.repo.full_name)" = "$GITHUB_REPOSITORY" ] ||
  stop_without_review "the pull request came from a fork"

# The comment is that of the newest run, so no older one counts.
run=$(gh api "$api/actions/workflows/pull_request.yaml/runs?event=pull_request&head_sha=$(of_pull .head.sha)" |
  jq '.workflow_runs | map(select(.head_repository.full_name == env.GITHUB_REPOSITORY))
    | max_by(.id) | select(.conclusion == "success").id')
[ -n "$run" ] || stop_without_review "the last run for the pull request has not succeeded"

# If that run was repeated after the merge, nobody has approved what it planned.
artifact=$(gh api "$api/actions/runs/$run/artifacts?name=review-$(of_pull .number)" |
  jq --arg merged "$(of_pull .merged_at)" '.artifacts
    | max_by(.id) | select(.expired == false and .created_at <= $merged).id')
[ -n "$artifact" ] || stop_without_review "the review has expired, or was planned after the merge"

echo "run=$run" >> "$GITHUB_OUTPUT"
echo "artifact=$artifact" >> "$GITHUB_OUTPUT"
