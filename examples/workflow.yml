# A GitHub Actions job that fails when a pipeline shows fewer variables than its baseline.
# Copy it to .github/workflows/, and set the repository variable MIRPIPE_GIT to mirpipe's Git URL.
name: Debug info
on: [pull_request]

jobs:
  compare:
    runs-on: ubuntu-latest
    container: rust:1.95-bookworm
    strategy:
      matrix:
        target: [x86_64, aarch64]
    defaults:
      run:
        shell: bash
    env:
      MIRPIPE_GIT: ${{ vars.MIRPIPE_GIT }}
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
      - name: Install
        run: |
          apt-get update
          apt-get install -y clang-22 llvm-22 llvm-22-dev gcc-aarch64-linux-gnu libc6-dev-arm64-cross
          cargo install --locked --git "$MIRPIPE_GIT" mirpipe
      - name: Compile to IR
        run: |
          mkdir ir
          for source in src/*.c; do
            clang-22 "--target=$TARGET-linux-gnu" -O2 -g -fPIC -c -emit-llvm "$source" \
              -o "ir/$(basename "$source" .c).bc"
          done
      # Either side may be `stock`, a shipped pipeline, a pipeline file or a saved JSON report.
      - name: Compare
        run: mirpipe compare stock o2-debug ir --tolerance 0.5 --report markdown >> "$GITHUB_STEP_SUMMARY"
