name: Checks

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: checks-${{ github.ref }}
  cancel-in-progress: true

jobs:
  list:
    runs-on: ubuntu-latest
    outputs:
      sessions: ${{ steps.list.outputs.sessions }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      # The jobs come from noxfile.py, so a new package or session needs no edit here.
      - id: list
        run: |
          pipx install "nox[uv]"
          sessions=$(nox --list --json --tags quick slow |
            jq -c '[.[] | {session, python: (.python // "3.13")}]')
          echo "sessions=$sessions" >> "$GITHUB_OUTPUT"

  nox:
    needs: list
    name: ${{ matrix.session }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.list.outputs.sessions) }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Install the oldest Python that a remote host may have
        if: matrix.session == 'ssh'
        uses: actions/setup-python@v5
        with:
          python-version: "3.8"
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Install the programs that the suites use
        if: contains(fromJSON('["browser", "sandbox", "ssh"]'), matrix.session)
        run: |
          sudo apt-get update && sudo apt-get install -y bubblewrap chromium-browser openssh-server ripgrep
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: pip install "nox[uv]"
      - run: nox --session "$SESSION"
        env:
          SESSION: ${{ matrix.session }}
