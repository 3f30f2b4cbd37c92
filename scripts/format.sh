#!/usr/bin/env bash
# Formats the C++ sources in place.
set -euo pipefail
cd "$(dirname "$0")/.."
git ls-files -z --cached --others --exclude-standard '*.cc' '*.h' '*.c' | xargs -0 clang-format -i
