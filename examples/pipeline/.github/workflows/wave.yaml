name: Wave

on:
  workflow_call:
    inputs:
      environment:
        description: The environment of the first job. That of the second has "-review" added.
        type: string
        required: true
      wave:
        description: The wave's number. If it is empty, all waves are applied in order.
        type: string
        default: ""
      pull-request:
        description: The number of the pull request that is told the result, if any.
        type: string
        default: ""
      approved-run:
        description: The run that has planned that pull request's review, if any.
        type: string
        default: ""
      approved-artifact:
        description: The id of that review's artifact.
        type: string
        default: ""

env:
  RULES_TERRAFORM_SEAL_TO: ${{ vars.SEAL_TO }}
  WAVE: ${{ inputs.wave }}

jobs:
  # Applies what the pull request's approval covers, and plans the rest into a new review.
  apply:
    runs-on: ubuntu-24.04
    timeout-minutes: 150
    environment: ${{ inputs.environment }}
    outputs:
      review: ${{ steps.upload.outputs.artifact-id }}
    steps:
      # The stack pushes its record with the credentials that this leaves.
      - uses: actions/checkout@v7.0.1
      - id: setup
        uses: ./.github/actions/setup
        with:
          region: ${{ vars.AWS_REGION }}
          role: ${{ vars.APPLY_ROLE }}
          session-seconds: 10800
      # If the review has expired by now, every change asks.
      - id: download
        if: inputs.approved-artifact != ''
        continue-on-error: true
        uses: actions/download-artifact@v8.0.1
        with:
          artifact-ids: ${{ inputs.approved-artifact }}
          run-id: ${{ inputs.approved-run }}
          github-token: ${{ github.token }}
          path: ${{ runner.temp }}/approved
      # Exit code 2 is no failure. The last step tells the two apart.
      - name: Apply what has been approved
        id: apply
        continue-on-error: true
        env:
          DOWNLOAD: ${{ steps.download.outcome }}
          PULL_REQUEST: ${{ inputs.pull-request }}
          RULES_TERRAFORM_SEAL_KEY: ${{ secrets.SEAL_KEY }}
        run: |
          : "${RULES_TERRAFORM_SEAL_KEY:?This environment has no secret SEAL_KEY.}"
          approved=()
          if [ "$DOWNLOAD" = success ]; then
            approved=("-approved=$RUNNER_TEMP/approved")
            export RULES_TERRAFORM_APPROVED_BY="the reviewers of pull request $PULL_REQUEST"
          fi
          exec "$STACK" apply -pending -destroy-removed ${WAVE:+"-wave=$WAVE"} "${approved[@]}" \
            -input=false -lock-timeout=5m -timeout=2h \
            -summary="$RUNNER_TEMP/applied.md" -summary="$RUNNER_TEMP/applied.json"
      - id: finish
        if: always() && steps.setup.outcome == 'success'
        uses: ./.github/actions/finish
        with:
          environment: ${{ inputs.environment }}
          pull-request: ${{ inputs.pull-request }}
      - name: Plan what needs approval
        id: plan
        if: ${{ !cancelled() && steps.finish.outputs.needs-approval == 'true' }}
        run: >-
          exec "$STACK" plan -pending -destroy-removed ${WAVE:+"-wave=$WAVE"}
          -input=false -lock-timeout=5m -out="$RUNNER_TEMP/review"
      # A root that fails to plan holds up only its dependents, so the review goes on to the gate.
      - id: upload
        if: ${{ !cancelled() && steps.plan.outcome != 'skipped' }}
        uses: actions/upload-artifact@v7.0.0
        with:
          name: review-${{ inputs.environment }}-${{ github.run_attempt }}
          path: ${{ runner.temp }}/review
          if-no-files-found: error
          include-hidden-files: true
          # A gate waits for up to 30 days.
          retention-days: 35
      - if: ${{ !cancelled() && steps.upload.outcome == 'success' }}
        uses: ./.github/actions/report
        with:
          topic: ${{ inputs.environment }}-review
          heading: These changes wait for approval in `${{ inputs.environment }}-review`.
          summary: ${{ runner.temp }}/review/summary.md
          pull-request: ${{ inputs.pull-request }}
      - name: Fail if the apply has failed
        if: steps.apply.outcome == 'failure' && steps.finish.outputs.exit-code != '2'
        run: |
          echo "::error::The apply has failed. Its step and the summary say why."
          exit 1

  # Applies that review once a person has approved it, even if another root has failed above.
  review:
    needs: apply
    if: ${{ !cancelled() && needs.apply.outputs.review != '' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 150
    environment: ${{ inputs.environment }}-review
    steps:
      - uses: actions/checkout@v7.0.1
      - id: setup
        uses: ./.github/actions/setup
        with:
          region: ${{ vars.AWS_REGION }}
          role: ${{ vars.APPLY_ROLE }}
          session-seconds: 10800
      - uses: actions/download-artifact@v8.0.1
        with:
          artifact-ids: ${{ needs.apply.outputs.review }}
          path: ${{ runner.temp }}/review
      # Exit code 2 means that a root needs more than was reviewed. Run all jobs again to see its plan.
      - name: Apply the review
        env:
          RULES_TERRAFORM_APPROVED_BY: the reviewers of ${{ inputs.environment }}-review
          RULES_TERRAFORM_SEAL_KEY: ${{ secrets.SEAL_KEY }}
        run: >-
          exec "$STACK" apply "$RUNNER_TEMP/review" -input=false -lock-timeout=5m -timeout=2h
          -summary="$RUNNER_TEMP/applied.md" -summary="$RUNNER_TEMP/applied.json"
      - if: always() && steps.setup.outcome == 'success'
        uses: ./.github/actions/finish
        with:
          environment: ${{ inputs.environment }}-review
          pull-request: ${{ inputs.pull-request }}
