# Stores the runs of a fork's pull request, marked as untrusted. It checks out the default branch
# and runs nothing of the fork's, so it may hold the keys.
#
# EDIT: replace OWNER with the account that holds your copy of testcast.
name: @NAME@-import

on:
  workflow_run:
    workflows: [@NAME@]
    types: [completed]

permissions:
  actions: read
  contents: read

jobs:
  import:
    if: github.event.workflow_run.head_repository.full_name != github.repository
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: OWNER/testcast@v@VERSION@
      - uses: actions/download-artifact@v8
        with:
          pattern: part-*
          path: ${{ runner.temp }}/parts
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}
      - name: Check and store the runs
        env:
          TESTCAST_SUITE: @SUITE@
          TESTCAST_STORE: ${{ vars.TESTCAST_STORE }}
          AWS_REGION: ${{ vars.AWS_REGION || 'us-east-1' }}
          AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
          AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}
        run: |
          mkdir -p "$RUNNER_TEMP/parts"
          find "$RUNNER_TEMP/parts" -type f -name 'part-*.json' -exec testcast import {} +
