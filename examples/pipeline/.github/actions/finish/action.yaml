name: Finish an apply
description: Waits until the applies have saved their state, uploads what they leave, and posts the result.

inputs:
  environment:
    description: The job's environment, which names the artifacts and the comment.
    required: true
  pull-request:
    description: The number of the pull request that is told the result, if any.
    default: ""

outputs:
  exit-code:
    description: The apply's exit code. It is empty if the apply has left no summary.
    value: ${{ steps.result.outputs.exit-code }}
  needs-approval:
    description: Whether the apply has left changes that a person has to approve.
    value: ${{ steps.result.outputs.needs-approval }}

runs:
  using: composite
  steps:
    # A cancelled stack is killed after ten seconds, and the job ends within five minutes.
    - shell: bash
      run: exec "$STACK" wait -timeout=4m
    # State that the backend has refused. It is sealed.
    - if: always()
      uses: actions/upload-artifact@v7.0.0
      with:
        name: rescued-state-${{ inputs.environment }}-${{ github.run_attempt }}
        path: ${{ runner.temp }}/rescued-state
        if-no-files-found: ignore
        include-hidden-files: true
    # Evidence is not sealed. It is masked as the job's log is, and the same people can read it.
    - if: always()
      uses: actions/upload-artifact@v7.0.0
      with:
        name: evidence-${{ inputs.environment }}-${{ github.run_attempt }}
        path: ${{ runner.temp }}/evidence
        if-no-files-found: ignore
        include-hidden-files: true
    - id: result
      if: always()
      shell: bash
      run: |
        if [ -f "$RUNNER_TEMP/applied.json" ]; then
          jq --raw-output '
            "exit-code=\(.exit_code)",
            "needs-approval=\(.exit_code == 2 or any(.roots[]; .status == "needs_approval"))",
            "is-empty=\(.exit_code == 0 and .roots + .orphaned + .without_target == [])"
          ' "$RUNNER_TEMP/applied.json" >> "$GITHUB_OUTPUT"
        fi
    # A wave that had nothing to do leaves no comment.
    - if: always()
      uses: ./.github/actions/report
      with:
        topic: ${{ inputs.environment }}
        heading: The result in `${{ inputs.environment }}`.
        summary: ${{ runner.temp }}/applied.md
        pull-request: ${{ steps.result.outputs.is-empty != 'true' && inputs.pull-request || '' }}
