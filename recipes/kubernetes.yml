# Runs the shards of one plan, which the store gathers. From a checkout of the commit to test:
#
#   testcast predict --save-plan plan.json     # then build the image, with the plan in /plan.json
#   job=$(kubectl create -f kubernetes/@NAME@.yml -o name)
#   kubectl wait --for=condition=complete --timeout=1h "$job"
#   testcast verify --plan plan.json
apiVersion: batch/v1
kind: Job
metadata:
  generateName: @NAME@-
spec:
  completionMode: Indexed
  completions: @SHARDS@
  parallelism: @SHARDS@
  # A failed shard is not tried again until it passes, and does not stop the others.
  backoffLimitPerIndex: 0
  ttlSecondsAfterFinished: 86400
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: tests
          # EDIT: an image with testcast, the plan, and as its working folder a clone of that
          # commit with its history and dependencies.
          image: YOUR-IMAGE
          envFrom:
            # EDIT: a secret with TESTCAST_STORE, AWS_REGION, AWS_ACCESS_KEY_ID and
            # AWS_SECRET_ACCESS_KEY.
            - secretRef:
                name: testcast-store
          env:
            - name: TESTCAST_SUITE
              value: @SUITE@
            - name: SUITE_ROOT
              value: @ROOT@
          command:
            - sh
            - -ec
            - |
              cd "./$SUITE_ROOT"
              shard=$((JOB_COMPLETION_INDEX + 1))
              exec testcast run --plan /plan.json --shard "$shard/@SHARDS@" -- @COMMAND@
