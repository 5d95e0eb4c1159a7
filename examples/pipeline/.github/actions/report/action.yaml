name: Report
description: Shows a summary on the run's page, and in a comment on the pull request.

inputs:
  topic:
    description: A pull request has one comment for each topic, and a later report replaces it.
    required: true
  heading:
    description: A sentence that goes before the summary.
    required: true
  summary:
    description: The Markdown file. If it is missing, the report says so.
    required: true
  pull-request:
    description: The pull request's number. If it is empty, there is no comment.
    default: ""

runs:
  using: composite
  steps:
    - shell: bash
      env:
        GH_TOKEN: ${{ github.token }}
        HEADING: ${{ inputs.heading }}
        PULL_REQUEST: ${{ inputs.pull-request }}
        SUMMARY: ${{ inputs.summary }}
        TOPIC: ${{ inputs.topic }}
      run: bash .github/scripts/report.sh
