#!/usr/bin/env bash
# Installs what is missing, builds everything and runs the tests. Arguments go to CTest.
# PRESET=sanitize runs them under AddressSanitizer and UBSan.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/setup.sh

install_packages chromium pkgconf libopenmpi-dev openmpi-bin pocl-opencl-icd
install_python_packages tests/requirements.txt
build
ctest --preset "${PRESET:-release}" --parallel "$(nproc)" "$@"
