#!/usr/bin/env bash
# Commits $PATCH on top of $COMMIT, and pushes that to $BRANCH. The pull request's code has made the
# patch, so it goes only into git's index, and no file of it or of the branch is checked out.
set -euo pipefail

if [ ! -s "$PATCH" ]; then
  echo "Nothing was stale."
  exit 0
fi

git fetch --quiet --depth=1 origin "$COMMIT"
export GIT_INDEX_FILE="$RUNNER_TEMP/index"
git read-tree "$COMMIT"
git apply --cached --whitespace=nowarn "$PATCH"

# What refresh.sh writes.
expected=()
for name in BUILD BUILD.bazel MODULE.bazel.lock terraform_ignored.bzl .terraform.lock.hcl \
  terraform_pins.json tofu_pins.json '*.md' '*.adoc'; do
  expected+=(":(exclude,glob)**/$name")
done
others=$(git diff --cached --name-only --no-renames "$COMMIT" -- . "${expected[@]}")
if [ -n "$others" ]; then
  echo "::error::Nothing is pushed, because the patch changes ${others//$'\n'/, }. If that is right, add it to .github/scripts/push_refresh.sh."
  exit 1
fi

# Each bot gives up a branch that somebody else has committed to. Renovate overlooks this address, which
# renovate.json names, and Dependabot overlooks a commit with these words in brackets.
git config user.name 'github-actions[bot]'
git config user.email '41898282+github-actions[bot]@users.noreply.github.com'
refreshed=$(git commit-tree -p "$COMMIT" -m 'Refresh the generated files' -m '[dependabot skip]' "$(git write-tree)")

# This fails if the bot has moved or deleted its branch meanwhile. Its newer commit gets a run of its own.
git push --force-with-lease="refs/heads/$BRANCH:$COMMIT" origin "$refreshed:refs/heads/$BRANCH"
