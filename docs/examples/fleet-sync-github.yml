# Keeps the crews of all repositories of one owner up to date, with one pull request each.
# Save as .github/workflows/fleet-sync.yml in a repository of its own, beside house.yml.
#
# Variable OCREW_SOURCE  what pip installs, pinned: git+https://github.com/OWNER/ocrew@TAG
# Secret FLEET_TOKEN     with the scopes repo and workflow. A push with the job's own token would start no checks.
name: fleet-sync

on:
  schedule:
    - cron: "17 4 * * 1-5"
  push:
    branches: [main]
    paths: [house.yml]
  workflow_dispatch:

permissions:
  contents: read

concurrency: fleet-sync

jobs:
  sync:
    runs-on: ubuntu-latest
    timeout-minutes: 360  # GitHub takes about 250 new pull requests an hour from one token
    strategy:
      fail-fast: false
      matrix:
        shard: [1/4, 2/4, 3/4, 4/4]
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Install ocrew, unless the runner's image has it
        env:
          OCREW_SOURCE: ${{ vars.OCREW_SOURCE }}
        run: |
          command -v ocrew && exit
          python3 -m venv "$RUNNER_TEMP/ocrew"
          "$RUNNER_TEMP/ocrew/bin/pip" install -q "${OCREW_SOURCE:?set the variable OCREW_SOURCE}"
          echo "$RUNNER_TEMP/ocrew/bin" >> "$GITHUB_PATH"
      - name: Open or update the pull requests
        env:
          GH_TOKEN: ${{ secrets.FLEET_TOKEN }}
          OWNER: ${{ github.repository_owner }}
          SHARD: ${{ matrix.shard }}
        run: ocrew sync --forge github --owner "$OWNER" --shard "$SHARD" --data-file house.yml
