# .github/workflows/audit.yml: the audit, as a check that a branch's rules can require.
name: audit
on: pull_request
permissions:
  contents: read
jobs:
  audit:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      # OWNER/approvald is where you keep approvald's source. Pin a commit in place of the tag.
      - uses: OWNER/approvald/.github/actions/audit@v0.1.0
        with:
          archive: ${{ vars.APPROVALD_ARCHIVE }}
          sha256: ${{ vars.APPROVALD_SHA256 }}
          # Without these two, the evidence is the receipts that were pushed.
          hub: ${{ vars.APPROVALD_HUB }}
          token: ${{ secrets.APPROVALD_AUDIT_TOKEN }}
