#!/usr/bin/env bash
# Formats the C++, Java and Python sources in place. With --check, only says what would change.
set -euo pipefail
cd "$(dirname "$0")/.."
if [[ ${1:-} == --check ]]; then mode=(--dry-run --Werror); else mode=(-i); fi
git ls-files -z --cached --others --exclude-standard '*.cc' '*.h' '*.java' |
  xargs -0 clang-format "${mode[@]}"
if [[ -x build/venv/bin/ruff ]]; then build/venv/bin/ruff format --quiet "$@"; fi
