#!/usr/bin/env bash
# The work of ../actions/report, which describes the variables.
set -euo pipefail

marker="<!-- rules_terraform: $TOPIC -->"
report="$RUNNER_TEMP/report.md"
{
  echo "$marker"
  echo "$HEADING [See the run]($GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID)."
  echo
  if [ -f "$SUMMARY" ]; then
    cat "$SUMMARY"
  else
    echo "**The job has stopped before it had a summary.** Its log says why."
  fi
} > "$report"
cat "$report" >> "$GITHUB_STEP_SUMMARY"

if [ -z "$PULL_REQUEST" ]; then
  exit 0
fi

# All workflows comment under one name, and anybody can copy the marker. So both must match.
issues="$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/issues"
comment=$(gh api --paginate "$issues/$PULL_REQUEST/comments" | jq --slurp --arg marker "$marker" '
  add | map(select(.user.login == "github-actions[bot]" and (.body | startswith($marker)))) | last.id // empty')
if [ -n "$comment" ]; then
  gh api --silent --method PATCH "$issues/comments/$comment" --field "body=@$report"
else
  gh api --silent --method POST "$issues/$PULL_REQUEST/comments" --field "body=@$report"
fi
