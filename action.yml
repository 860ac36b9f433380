name: testcast
description: Installs testcast, and can save a plan and show its selection in the job summary

inputs:
  save-plan:
    description: Where to save the plan for this commit. The selection goes to the job summary.
    required: false
  summary:
    description: Set to true for the job summary without a plan.
    default: "false"
  budget:
    description: A share of the tests (10%) or a time (5m), in place of the suite's confidence.
    required: false

runs:
  using: composite
  steps:
    # Inputs reach the shell as variables, never as part of the script.
    - name: Install testcast
      shell: bash
      env:
        SOURCE: ${{ github.action_repository || github.repository }}
      run: bash "$GITHUB_ACTION_PATH/.ci/install-release"
    - name: Predict
      if: inputs.save-plan != '' || inputs.summary == 'true'
      shell: bash
      env:
        PLAN: ${{ inputs.save-plan }}
        BUDGET: ${{ inputs.budget }}
      run: testcast predict --rev HEAD --format markdown ${PLAN:+"--save-plan=$PLAN"} ${BUDGET:+"--budget=$BUDGET"} >>"$GITHUB_STEP_SUMMARY"
