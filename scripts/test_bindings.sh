#!/usr/bin/env bash
# Builds the wheel and the JAR, and tests each as a user has it: installed outside the checkout.
#   --from-git    installs the last commit through its URL instead, which builds Pare anew
#   --with-peers  also tests the delegate in TensorFlow and the oldest LiteRT, and live Keras models
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/setup.sh
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
given() { [[ " ${arguments[*]} " == *" $1 "* ]]; }
arguments=("$@")

install_packages "${BUILD_PACKAGES[@]}" "${JAVA_PACKAGES[@]}" git pkgconf
install_python_packages tests/bindings/requirements.txt
cmake --preset "${PRESET:-release}" --log-level=WARNING -DPARE_JAVA=ON >/dev/null
build pare_product
cmake --install build --prefix "$work/installed" >/dev/null

# The wheel goes into a folder of its own, ahead of the tests' packages.
pip=(build/venv/bin/pip --quiet --disable-pip-version-check)
source=.
if given --from-git; then source=git+file://$PWD; fi
"${pip[@]}" wheel --no-deps --wheel-dir "$work" "$source"
"${pip[@]}" install --no-deps --target "$work/site" "$work"/pare-*.whl

export PYTHONPATH=$work/site:$PWD/tests/cli PARE=$work/site/bin/pare PARE_PREFIX=$work/installed
PARE_WHEEL=$(echo "$work"/pare-*.whl)
export PARE_WHEEL
root=$PWD
pytest_in() { (cd "$work" && "$1/bin/python" -B -m pytest -q -p no:cacheprovider "${@:2}"); }
pytest_in "$root/build/venv" "$root/tests/bindings" --ignore "$root/tests/bindings/peers"
given --with-peers || exit 0

# in_peer REQUIREMENTS MODULE [TESTS]
in_peer() {
  /usr/bin/python3 -m venv "build/peers/$1"
  "build/peers/$1/bin/pip" install --quiet --requirement "tests/bindings/peers/$1.txt"
  PARE_STOCK=$2 PARE_DELEGATE=$work/site/pare/lib/libpare_delegate.so \
    pytest_in "$root/build/peers/$1" "$root/tests/cli/test_delegate.py" "${@:3}"
}
in_peer oldest tflite_runtime.interpreter
in_peer tensorflow tensorflow.lite.python.interpreter "$root/tests/bindings/peers"
