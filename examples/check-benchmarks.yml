# A GitHub Actions workflow that judges every push and pull request against main's history, which it keeps in the cache.
# It needs hone on the PATH, and a Google Benchmark program: here build/benchmarks, or `hone bench model.suite`.
name: benchmarks
on:
  push:
    branches: [main]
  pull_request:

# Runs on main take turns, so that none loses another's record.
concurrency: benchmarks-${{ github.ref }}

jobs:
  check:
    runs-on: self-hosted
    env:
      HONE_DB: history.db
      PROGRAM: build/benchmarks
    steps:
      - uses: actions/checkout@v4
      - run: cmake -B build -DCMAKE_BUILD_TYPE=Release && cmake --build build
      - uses: actions/cache/restore@v4
        with:
          path: history.db
          key: history-${{ github.run_id }}
          restore-keys: history-
      - run: $PROGRAM --benchmark_out=run.json
      - name: Check
        run: |
          status=0
          hone check run.json --rerun "$PROGRAM" --markdown "$RUNNER_TEMP/summary.md" || status=$?
          cat "$RUNNER_TEMP/summary.md" >> "$GITHUB_STEP_SUMMARY"
          if [ "$status" = 3 ]; then echo "::warning::The benchmarks are inconclusive"; else exit "$status"; fi
      - if: ${{ !cancelled() && github.event_name == 'push' }}
        run: hone record run.json --commit "$GITHUB_SHA" --branch main
      - if: ${{ !cancelled() && github.event_name == 'push' }}
        uses: actions/cache/save@v4
        with:
          path: history.db
          key: history-${{ github.run_id }}
