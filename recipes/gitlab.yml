# Plans once, runs the plan in shards, and proves that all of it passed. In .gitlab-ci.yml:
#
#   include:
#     - local: .gitlab/@NAME@.yml
#
# EDIT: in the project's CI/CD variables, set TESTCAST_STORE to s3://BUCKET/PREFIX, and
# AWS_REGION, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. Add a nightly pipeline schedule.

# A merge request is judged by one pipeline alone, so all of the project's jobs must be in it, and
# not in a branch pipeline beside it. A `workflow` in .gitlab-ci.yml takes the place of this one.
# EDIT: see that the `rules` or `only` of your other jobs admit merge request pipelines.
workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH && $CI_OPEN_MERGE_REQUESTS && $CI_COMMIT_REF_PROTECTED != "true"
      when: never
    - when: always

.@NAME@:
  # EDIT: an image with testcast, your toolchain and your dependencies.
  image: YOUR-IMAGE
  variables:
    GIT_DEPTH: "0"
    TESTCAST_SUITE: @SUITE@
    SUITE_ROOT: @ROOT@
    # Artifacts must be inside the checkout, and testcast takes nothing in .testcast for an edit.
    WORK: $CI_PROJECT_DIR/.testcast/@NAME@
  before_script:
    - mkdir -p "$WORK/parts"
    - cd "./$SUITE_ROOT"
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
      when: never
    # Every branch, since your own `workflow` may make no merge request pipelines.
    - if: $CI_MERGE_REQUEST_IID || $CI_COMMIT_BRANCH || $CI_COMMIT_REF_PROTECTED == "true"

@NAME@-plan:
  extends: .@NAME@
  script:
    - testcast predict --save-plan "$WORK/plan.json"
  artifacts:
    paths: [.testcast/@NAME@/plan.json]

@NAME@-test:
  extends: .@NAME@
  needs: [@NAME@-plan]
  parallel: @SHARDS@
  script:
    - >-
      testcast run --plan "$WORK/plan.json" --shard "$CI_NODE_INDEX/$CI_NODE_TOTAL"
      --export "$WORK/parts/$CI_NODE_INDEX.json" -- @COMMAND@
  artifacts:
    when: always
    paths: [.testcast/@NAME@/parts/]

@NAME@-verify:
  extends: .@NAME@
  needs: [@NAME@-plan, @NAME@-test]
  when: always
  script:
    - testcast verify --plan "$WORK/plan.json" "$WORK/parts"

@NAME@-nightly:
  extends: .@NAME@
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  script:
    - testcast nightly -- @COMMAND@
    - testcast status --check

# Stores the runs of forks' merge requests, marked as untrusted. It runs nothing of theirs.
# EDIT: to turn it on, set TESTCAST_API_TOKEN to a token with the read_api scope that can see the
# forks, and put curl and jq in the image.
@NAME@-import:
  extends: .@NAME@
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" && $TESTCAST_API_TOKEN
  script:
    - |
      api() {
        curl --fail --silent --show-error --location --max-time 300 --max-filesize 500M \
          --header "Authorization: Bearer $TESTCAST_API_TOKEN" "$CI_API_V4_URL/projects/$1"
      }
      import_request() {
        pipeline=$(api "$CI_PROJECT_ID/merge_requests/$1" |
          jq -er '.head_pipeline // empty | "\(.project_id)/pipelines/\(.id)"') || return
        api "$pipeline/jobs?per_page=100" >"$WORK/jobs.json" || return
        jq -r '.[] | "\(.id) \(.name | capture("^@NAME@-test (?<shard>[0-9]+)/").shard)"' "$WORK/jobs.json" |
          while read -r job shard; do
            api "${pipeline%%/*}/jobs/$job/artifacts/.testcast/@NAME@/parts/$shard.json" >"$WORK/part.json" &&
              testcast import "$WORK/part.json" || echo "Passing over job $job."
          done
      }
      api "$CI_PROJECT_ID/merge_requests?order_by=updated_at&per_page=100" >"$WORK/requests.json"
      for request in $(jq '.[] | select(.source_project_id != .target_project_id) | .iid' "$WORK/requests.json"); do
        import_request "$request" || echo "Passing over merge request $request."
      done
