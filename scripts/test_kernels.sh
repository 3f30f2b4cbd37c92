#!/usr/bin/env bash
# Builds the runtime and its CPU backends' tests apart from the main build, and runs them.
#   asan     under AddressSanitizer, on each instruction set of this CPU
#   aarch64  cross-built, under qemu-aarch64, with and without the dot product
set -euo pipefail
cd "$(dirname "$0")/.."
mode=${1:-}
build=$PWD/build/kernels-$mode

# Only the kernels are optimized: they are under test, and the rest would triple the build time.
configure() {
  cmake -S tests/runtime/delegates/simd -B "$build" -G Ninja -DCMAKE_BUILD_TYPE=None \
    -DPARE_WERROR=ON -DPARE_HEXAGON=OFF -DPARE_OPENCL=OFF \
    -DPARE_ARCHIVES="$PWD/build/archives" "$@" >/dev/null
}

case $mode in
  asan)
    # Marking the scope of each vector in the unrolled kernels takes most of their compile time.
    configure -DCMAKE_CXX_FLAGS=-fsanitize=address \
      "-DPARE_KERNEL_OPTIONS=-O1;-fno-sanitize-address-use-after-scope" \
      -DPARE_PINNED="$PWD/build/pinned"
    ninja -C "$build" simd_tests
    # XNNPACK's kernels are not instrumented. Freed memory is overwritten, so a weight that they
    # read too late spoils the result.
    ASAN_OPTIONS=max_free_fill_size=100000000 "$build/simd_tests"
    ;;
  aarch64)
    configure -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
      -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ -DPARE_KERNEL_OPTIONS=-O2
    ninja -C "$build" simd_tests pare_backends
    qemu-aarch64 -cpu neoverse-n1 -L /usr/aarch64-linux-gnu "$build/simd_tests" "~[large]"
    ;;
  *)
    echo "usage: $0 asan|aarch64" >&2
    exit 2
    ;;
esac
