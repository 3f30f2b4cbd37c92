#!/usr/bin/env bash
# Runs clang-format, ruff, mypy and clang-tidy on all code.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/setup.sh

install_packages "${BUILD_PACKAGES[@]}" "${JAVA_PACKAGES[@]}" "${LINT_PACKAGES[@]}"
install_python_packages scripts/requirements-lint.txt

scripts/format.sh --check
build/venv/bin/ruff check
build/venv/bin/mypy

# A configuration of its own, since clang-tidy reads neither GCC's flags nor its precompiled headers.
cmake --preset lint --fresh --log-level=WARNING >/dev/null
cmake --build build/lint --target schema/{graph.pb.cc,ops_generated.h,metadata_generated.h} >/dev/null
# Those headers save two fifths of the time. As targets, they would wait for XNNPACK to be built.
(cd build/lint && ninja -t targets all | grep -o '^[^:]*\.pch' | xargs ninja -t commands -s | sh -e)
log=build/lint/clang-tidy.log
# Older versions also walk the system's headers, which takes several times as long. Validation would
# refuse a precompiled header to a file with another -O.
if ! run-clang-tidy-22 -p build/lint -quiet -j "$(nproc)" -extra-arg=-Xclang \
  -extra-arg=-fno-validate-pch "^$PWD/(?!build)" >"$log" 2>&1; then
  grep -A2 -E 'error:|warning:' "$log"
  exit 1
fi
echo "clang-tidy: $(grep -c 'clang-tidy.* -quiet' "$log") files are clean"
