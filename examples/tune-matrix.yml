# A GitHub Actions workflow that tunes model.suite in two shards on each kind of runner, and publishes one database.
# The runners are your own, and have hone on their PATH. Hosted ones change hardware from job to job.
name: tune
on:
  schedule:
    - cron: "0 2 * * *"
  workflow_dispatch:

jobs:
  tune:
    strategy:
      fail-fast: false
      matrix:
        runner: [x64, arm64]
        shard: [0, 1]
    runs-on: [self-hosted, "${{ matrix.runner }}"]
    steps:
      - uses: actions/checkout@v4
      - run: hone tune model.suite --shard ${{ matrix.shard }}/2 --budget 20m --db ${{ matrix.runner }}-${{ matrix.shard }}.db
      - uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.runner }}-${{ matrix.shard }}
          path: ${{ matrix.runner }}-${{ matrix.shard }}.db

  publish:
    needs: tune
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          merge-multiple: true
          path: shards
      - run: |
          hone db merge shards/*.db --db all.db
          hone db coverage model.suite --db all.db
          hone db publish --db all.db -o shipped.db
          hone report --db all.db -o report.html
      - uses: actions/upload-artifact@v4
        with:
          name: schedules
          path: |
            shipped.db
            report.html
