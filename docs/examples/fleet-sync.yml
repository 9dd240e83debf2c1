# Keeps the crews of all repositories of one owner up to date, with one pull request each.
# Save as .forgejo/workflows/fleet-sync.yml in a repository of its own, beside house.yml.
#
# Variable OCREW_SOURCE  what pip installs, pinned: git+https://forge.example.com/tools/ocrew@v1.0.0
# Secret FLEET_TOKEN     with write:repository, write:issue and read:organization
name: fleet-sync

on:
  schedule:
    - cron: "17 4 * * 1-5"
  push:
    branches: [main]
    paths: [house.yml]
  workflow_dispatch:

jobs:
  sync:
    runs-on: docker
    timeout-minutes: 60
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
          apt-get update -q
          apt-get install -qy python3-venv
          python3 -m venv "$RUNNER_TEMP/ocrew"
          "$RUNNER_TEMP/ocrew/bin/pip" install -q "${OCREW_SOURCE:?set the variable OCREW_SOURCE}"
          echo "$RUNNER_TEMP/ocrew/bin" >> "$GITHUB_PATH"
      - name: Open or update the pull requests
        env:
          FORGEJO_URL: ${{ github.server_url }}
          FORGEJO_TOKEN: ${{ secrets.FLEET_TOKEN }}
          OWNER: ${{ github.repository_owner }}
          SHARD: ${{ matrix.shard }}
        run: ocrew sync --owner "$OWNER" --shard "$SHARD" --data-file house.yml
