# .github/workflows/agent.yml: an agent in CI, whose risky calls go to the team.
name: agent
on: workflow_dispatch
permissions:
  contents: read
jobs:
  agent:
    # A runner, or a container image, that has approvald and the agent installed.
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - name: Let the agent work
        env:
          APPROVALD_TOKEN: ${{ secrets.APPROVALD_TOKEN }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: approvald --home "$RUNNER_TEMP/approvald" team run --name "ci-$GITHUB_RUN_ID" --host claude -- claude -p 'Update the actions in our workflows'
