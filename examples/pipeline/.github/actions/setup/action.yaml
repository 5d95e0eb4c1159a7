name: Set up
description: Builds the stack, names it in $STACK, and logs in. For another cloud, replace the login.

inputs:
  region:
    description: The AWS region.
    required: true
  role:
    description: The AWS role.
    required: true
  session-seconds:
    description: How long the login lasts. It must outlast the job, or an apply cannot save its state.
    default: "3600"

runs:
  using: composite
  steps:
    # With no role, the login would take whatever credentials the machine has.
    - if: inputs.role == ''
      shell: bash
      run: |
        echo "::error::This job has no role. Set PLAN_ROLE in the repository, and APPLY_ROLE in each environment."
        exit 1
    - uses: bazel-contrib/setup-bazel@0.19.0
      with:
        repository-cache: true
    # To cancel a step, GitHub signals only its first process, and neither bash nor Bazelisk passes
    # that on. So the steps `exec` this script in place of `bazel run`.
    - shell: bash
      run: |
        bazel run --script_path="$RUNNER_TEMP/stack" @rules_terraform//terraform:stack
        {
          echo "STACK=$RUNNER_TEMP/stack"
          echo "RULES_TERRAFORM_EVIDENCE=$RUNNER_TEMP/evidence"
          echo "RULES_TERRAFORM_STATE_DIR=$RUNNER_TEMP/rescued-state"
        } >> "$GITHUB_ENV"
    - uses: aws-actions/configure-aws-credentials@v6.2.3
      with:
        aws-region: ${{ inputs.region }}
        role-to-assume: ${{ inputs.role }}
        role-duration-seconds: ${{ inputs.session-seconds }}
