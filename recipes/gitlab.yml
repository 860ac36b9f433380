# Plans once, runs the plan in shards, and proves that all of it passed. In .gitlab-ci.yml:
#
#   include:
#     - local: .gitlab/@NAME@.yml
#
# EDIT: in the project's CI/CD variables, set TESTCAST_STORE to s3://BUCKET/PREFIX, and
# AWS_REGION, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. Add a nightly pipeline schedule.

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
    - if: $CI_MERGE_REQUEST_IID
    - if: $CI_COMMIT_REF_PROTECTED == "true" || $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH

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
