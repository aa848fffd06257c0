name: approvald audit
description: Fails unless each protected change of a pull request was signed for, by a quorum where the team asks for one
inputs:
  archive:
    description: The address of a released approvald-VERSION-TARGET.tar.gz for the runner
    required: true
  sha256:
    description: That archive's SHA-256
    required: true
  range:
    description: The commits, as BASE..TIP. By default those of the pull request or of the merge queue's group
    default: ""
  strict:
    description: Pass only what approvers signed for, hunk by hunk
    default: "true"
  hub:
    description: The address of the team's hub. Without it, the evidence is the receipts that were pushed
    default: ""
  token:
    description: What `approvald team invite --audit` printed
    default: ""
runs:
  using: composite
  steps:
    - shell: bash
      env:
        ARCHIVE: ${{ inputs.archive }}
        SHA256: ${{ inputs.sha256 }}
        RANGE: ${{ inputs.range }}
        BASE: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha }}
        TIP: ${{ github.event.pull_request.head.sha || github.event.merge_group.head_sha }}
        FORK: ${{ github.event.pull_request.head.repo.full_name != github.repository && github.event.pull_request.head.repo.clone_url || '' }}
        STRICT: ${{ inputs.strict }}
        HUB: ${{ inputs.hub }}
        APPROVALD_TOKEN: ${{ inputs.token }}
      run: '"$GITHUB_ACTION_PATH/audit"'
