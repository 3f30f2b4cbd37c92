#!/usr/bin/env bash
# Runs the tests of the OpenCL kernels under Oclgrind, which simulates a device and reports accesses
# outside a buffer, data races, uninitialized values and wrong API calls. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/setup.sh

install_packages oclgrind
install_python_packages tests/requirements.txt
build pare

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/logs"
# Oclgrind carries on after an error, so each process gets a log of its own.
cat >"$work/pare" <<END
#!/bin/sh
OCLGRIND_LOG=$work/logs/\$\$ exec "$PWD/build/pare" "\$@"
END
chmod +x "$work/pare"

# The oclgrind command preloads this library, which a program that loads OpenCL itself never sees.
library=$(find /usr/lib -name liboclgrind-rt.so -print -quit)
# The optimizer makes "freeze" instructions, at which the check of uninitialized values gives up.
PARE=$work/pare PARE_OPENCL_LIBRARY=$library PARE_OPENCL_DEVICE=oclgrind \
  OCLGRIND_BUILD_OPTIONS=-cl-opt-disable \
  OCLGRIND_CHECK_API=1 OCLGRIND_DATA_RACES=1 OCLGRIND_UNINITIALIZED=1 OCLGRIND_MAX_ERRORS=5 \
  build/venv/bin/python -B -m pytest -q -p no:cacheprovider tests/cli/test_opencl_kernels.py "$@" ||
  failed=1

# It also fails if there is no log, and so no run.
cat "$work"/logs/* >"$work/errors"
cat "$work/errors"
[[ ! -s $work/errors && -z ${failed:-} ]]
echo "Oclgrind: no errors in $(find "$work/logs" -type f | wc -l) runs"
