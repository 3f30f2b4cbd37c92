#!/usr/bin/env bash
# Builds the runtime and the simd backend's tests apart from the main build, and runs them.
#   asan     under AddressSanitizer, on each instruction set of this CPU
#   aarch64  cross-built, under qemu-aarch64, with and without the dot product
set -euo pipefail
cd "$(dirname "$0")/.."
mode=${1:-}
build=$PWD/build/kernels-$mode

# Unpacks Debian's arm64 libraries into $1, and leaves this system's packages alone.
fetch_arm64_libraries() {
  local state=$1/apt
  mkdir -p "$state/lists/partial" "$state/cache"
  touch "$state/status"
  local apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
    -o "APT::Sandbox::User=$(id -un)" -o "Dir::State::Lists=$state/lists"
    -o "Dir::State::status=$state/status" -o "Dir::Cache=$state/cache")
  "${apt[@]}" update
  (cd "$state" && "${apt[@]}" download libxnnpack-dev libxnnpack0 libpthreadpool-dev \
    libpthreadpool0 libcpuinfo0 libfmt-dev '^libfmt[0-9]+$')
  for package in "$state"/*.deb; do dpkg-deb -x "$package" "$1"; done
  rm -r "$state"
}

# Only the kernels are optimized: they are under test, and the rest would triple the build time.
configure() {
  cmake -S tests/runtime/delegates/simd -B "$build" -G Ninja -DCMAKE_BUILD_TYPE=None -DPARE_WERROR=ON "$@" >/dev/null
}

case $mode in
  asan)
    configure -DCMAKE_CXX_FLAGS=-fsanitize=address -DPARE_KERNEL_OPTIONS=-O1
    ninja -C "$build" simd_tests
    "$build/simd_tests"
    ;;
  aarch64)
    root=$build/root
    libraries=$root/usr/lib/aarch64-linux-gnu
    [[ -d $libraries ]] || fetch_arm64_libraries "$root"
    configure -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
      -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ -DCMAKE_PREFIX_PATH="$root/usr" \
      -DCMAKE_EXE_LINKER_FLAGS="-Wl,-rpath-link,$libraries" -DPARE_KERNEL_OPTIONS=-O2
    ninja -C "$build" simd_tests pare_backends
    qemu-aarch64 -cpu neoverse-n1 -L /usr/aarch64-linux-gnu -E LD_LIBRARY_PATH="$libraries" \
      "$build/simd_tests" "~[large]"
    ;;
  *)
    echo "usage: $0 asan|aarch64" >&2
    exit 2
    ;;
esac
