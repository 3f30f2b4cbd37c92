#!/usr/bin/env bash
# Fuzzes the parsers with libFuzzer, under AddressSanitizer and UBSan.
#   scripts/fuzz.sh [SECONDS [TARGET...]]    by default 600 seconds for each target
# Each target's corpus, log and findings stay in build/fuzz/work.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/setup.sh

install_packages clang libclang-rt-dev llvm
PRESET=fuzz build pare_fuzzer
fuzzer=$PWD/build/fuzz/tests/fuzz/pare_fuzzer
seconds=${1:-600}
targets=("${@:2}")
((${#targets[@]} > 0)) || mapfile -t targets < <("$fuzzer")

fuzz() {
  local work=build/fuzz/work/$1
  mkdir -p "$work/corpus"
  # A file may ask for gigabytes. Where memory runs out, commands refuse it.
  if PARE_FUZZ_TARGET=$1 PARE_FUZZ_SEEDS=$work/corpus \
    ASAN_OPTIONS=allocator_may_return_null=1:max_allocation_size_mb=256 \
    "$fuzzer" "$work/corpus" -max_total_time="$seconds" -timeout=60 -rss_limit_mb=6000 \
    -artifact_prefix="$work/" >"$work/log" 2>&1; then
    echo "$1: $(tail -1 "$work/log")"
  else
    echo "$1: FAILED, see $work/log"
    return 1
  fi
}

export -f fuzz
export fuzzer seconds
printf '%s\n' "${targets[@]}" | xargs --max-procs="$(nproc)" -I{} bash -c 'fuzz {}'
