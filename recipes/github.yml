# Plans once, runs the plan in shards, and proves that all of it passed.
# Make "@NAME@ passed" the required check.
#
# EDIT: replace OWNER with the account that holds your copy of testcast. Set the variables
# TESTCAST_STORE (s3://BUCKET/PREFIX) and AWS_REGION, and the two secrets below to keys that may
# write there.
name: @NAME@

on:
  pull_request:
  merge_group:
  push:
    branches: [@BRANCH@, "release/**"]
  schedule:
    - cron: "17 2 * * *"

permissions:
  contents: read

env:
  TESTCAST_SUITE: @SUITE@
  # A fork's job gets no secrets, so it uses a folder of its own.
  TESTCAST_STORE: ${{ secrets.AWS_ACCESS_KEY_ID != '' && vars.TESTCAST_STORE || '' }}
  AWS_REGION: ${{ vars.AWS_REGION || 'us-east-1' }}
  AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
  AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}

jobs:
  plan:
    if: github.event_name != 'schedule'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: OWNER/testcast@v@VERSION@
        with:
          save-plan: ${{ runner.temp }}/plan.json
      - uses: actions/upload-artifact@v7
        with:
          name: plan
          path: ${{ runner.temp }}/plan.json
          overwrite: true

  test:
    needs: plan
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [@SHARD_LIST@]
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
          persist-credentials: false
      # EDIT: install your toolchain and dependencies here.
      - uses: OWNER/testcast@v@VERSION@
      - uses: actions/download-artifact@v8
        with:
          name: plan
          path: ${{ runner.temp }}
      - name: Run this shard's tests
        working-directory: @ROOT@
        env:
          SHARD: ${{ matrix.shard }}
          SHARDS: ${{ strategy.job-total }}
        run: |
          testcast run --plan "$RUNNER_TEMP/plan.json" --shard "$SHARD/$SHARDS" \
            --export "$RUNNER_TEMP/part-$SHARD.json" -- @COMMAND@
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: part-${{ matrix.shard }}
          path: ${{ runner.temp }}/part-${{ matrix.shard }}.json
          if-no-files-found: ignore
          overwrite: true

  verify:
    # GitHub counts a skipped check as passed. So this runs whatever became of the others, and at
    # night, when it is skipped, it has another name.
    name: ${{ github.event_name == 'schedule' && '@NAME@ not verified' || '@NAME@ passed' }}
    needs: test
    if: always() && github.event_name != 'schedule'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: OWNER/testcast@v@VERSION@
      - uses: actions/download-artifact@v8
        with:
          name: plan
          path: ${{ runner.temp }}
      - uses: actions/download-artifact@v8
        with:
          pattern: part-*
          path: ${{ runner.temp }}/parts
      - name: Prove that every planned test passed
        env:
          SHARDS_RESULT: ${{ needs.test.result }}
        run: |
          testcast verify --plan "$RUNNER_TEMP/plan.json" "$RUNNER_TEMP/parts"
          test "$SHARDS_RESULT" = success

  nightly:
    if: github.event_name == 'schedule'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
          persist-credentials: false
      # EDIT: install your toolchain and dependencies here.
      - uses: OWNER/testcast@v@VERSION@
      - name: Run everything, record and train
        working-directory: @ROOT@
        run: testcast nightly -- @COMMAND@
      - if: ${{ !cancelled() }}
        run: testcast status --check
