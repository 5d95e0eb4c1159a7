#!/usr/bin/env bash
# Rewrites all that depends on the version of a provider, a module, an engine or a tool.
set -euo pipefail

# These two serve OpenTofu as well. `lock` finds its work in the BUILD files, so it comes second.
bazel run @rules_terraform//terraform:generate
bazel run @rules_terraform//terraform:lock

# The documents of terraform-docs list versions too.
updaters=$(bazel query 'kind("^(terraform|tofu)_docs rule$", //...)')
while read -r updater; do
  [ -z "$updater" ] || bazel run "$updater" < /dev/null
done <<< "$updaters"
