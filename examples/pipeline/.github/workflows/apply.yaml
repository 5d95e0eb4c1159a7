name: Apply

on:
  push:
    branches: [main]
  workflow_dispatch:

concurrency: apply

permissions:
  contents: read
  id-token: write

jobs:
  plan:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: bazel-contrib/setup-bazel@0.15.0
        with:
          repository-cache: true
      - uses: aws-actions/configure-aws-credentials@v4
        with:
          aws-region: ${{ vars.AWS_REGION }}
          role-to-assume: ${{ vars.PLAN_ROLE }}
      # The tag marks the last commit that was applied whole, so a failed or skipped run loses nothing.
      - name: Plan all that has changed since the last apply
        run: |
          since=$(git tag --list applied)
          bazel run @rules_terraform//terraform:stack -- plan ${since:+"-affected=$since"} -lock=false -out=review
      - name: Show the summary
        if: ${{ !cancelled() && hashFiles('review/summary.md') != '' }}
        run: cat review/summary.md >> "$GITHUB_STEP_SUMMARY"
      # Plans hold secrets, and whoever can read the repository can download this.
      - uses: actions/upload-artifact@v4
        with:
          name: review
          path: review
          overwrite: true
          retention-days: 1

  apply:
    needs: plan
    runs-on: ubuntu-24.04
    # Give this environment required reviewers. They approve the summary of the job above.
    environment: production
    permissions:
      contents: write
      id-token: write
    env:
      RULES_TERRAFORM_EVIDENCE: ${{ github.workspace }}/evidence
      RULES_TERRAFORM_STATE_DIR: ${{ github.workspace }}/rescued-state
    steps:
      - uses: actions/checkout@v4
      - uses: bazel-contrib/setup-bazel@0.15.0
        with:
          repository-cache: true
      - uses: aws-actions/configure-aws-credentials@v4
        with:
          aws-region: ${{ vars.AWS_REGION }}
          role-to-assume: ${{ vars.APPLY_ROLE }}
      - uses: actions/download-artifact@v4
        with:
          name: review
          path: review
      # Exit code 2 means that a root needs more than was reviewed. Run all jobs again to review its plan.
      - name: Apply the reviewed plans
        run: bazel run @rules_terraform//terraform:stack -- apply -lock-timeout=5m review
      - name: Mark the commit as applied
        run: git push --force origin HEAD:refs/tags/applied
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: evidence-${{ github.run_attempt }}
          path: evidence
      - if: failure() || cancelled()
        uses: actions/upload-artifact@v4
        with:
          name: rescued-state-${{ github.run_attempt }}
          path: rescued-state
          if-no-files-found: ignore
