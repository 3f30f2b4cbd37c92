#!/usr/bin/env bash
# Builds Pare for other systems, in build/systems. By default for all of these:
#   debian13  both README commands, on the last commit, in a chroot. It needs root.
#   musl      the runtime without XNNPACK and Hexagon, for aarch64, run under qemu
#   macos     the same, compiled and linked for aarch64, and not run
#   windows   the same for x86-64
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/setup.sh
work=$PWD/build/systems

debian13() {
  local root=$work/debian13 mirror
  install_packages debootstrap git
  mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep '/debian/$' | sort -u | head -1)
  [[ -x $root/usr/bin/apt-get ]] || debootstrap --variant=minbase trixie "$root" "$mirror"
  mkdir -p "$root/pare"
  # With an index of its own, a later run changes only the files that differ, and removes old ones.
  GIT_INDEX_FILE=$root/pare.index git --work-tree="$root/pare" read-tree -u --reset HEAD
  # pip must trust the certificates that this machine trusts.
  mkdir -p "$root/usr/local/share/ca-certificates"
  cp -r /usr/local/share/ca-certificates/. "$root/usr/local/share/ca-certificates"
  # The mounts end with their namespace.
  unshare --mount bash -ec 'mount --rbind /dev "$0/dev"; mount --rbind /proc "$0/proc"
    mount --rbind /sys "$0/sys"
    chroot "$0" bash -ec "cd /pare; scripts/demo.sh; scripts/test.sh"' "$root"
}

# cross_build NAME ZIG_TARGET CMAKE_SYSTEM PROCESSOR
cross_build() {
  local build=$work/$1 zig tool
  install_packages "${BUILD_PACKAGES[@]}"
  install_python_packages tests/runtime/standalone/requirements.txt
  zig=$(build/venv/bin/python -c 'import ziglang; print(ziglang.__path__[0])')/zig
  mkdir -p "$build/bin"
  # CMake wants each tool as one program. Unoptimized, zig would add a sanitizer.
  for tool in cc c++; do
    printf '#!/bin/sh\nexec %q %s -target %s -fno-sanitize=undefined "$@"\n' "$zig" $tool "$2" >"$build/bin/$tool"
  done
  for tool in ar ranlib; do printf '#!/bin/sh\nexec %q %s "$@"\n' "$zig" $tool >"$build/bin/$tool"; done
  chmod +x "$build"/bin/*
  cat >"$build/toolchain.cmake" <<EOF
set(CMAKE_SYSTEM_NAME $3)
set(CMAKE_SYSTEM_PROCESSOR $4)
set(CMAKE_C_COMPILER \${CMAKE_CURRENT_LIST_DIR}/bin/cc)
set(CMAKE_CXX_COMPILER \${CMAKE_CURRENT_LIST_DIR}/bin/c++)
set(CMAKE_AR \${CMAKE_CURRENT_LIST_DIR}/bin/ar CACHE FILEPATH "")
set(CMAKE_RANLIB \${CMAKE_CURRENT_LIST_DIR}/bin/ranlib CACHE FILEPATH "")
# CMake asks for this on macOS, but only installing would run it.
set(CMAKE_INSTALL_NAME_TOOL true CACHE FILEPATH "")
EOF
  cmake -S tests/runtime/standalone -B "$build" -G Ninja --toolchain "$build/toolchain.cmake" \
    --log-level=WARNING -DPARE_XNNPACK=OFF -DPARE_HEXAGON=OFF -DPARE_OPENCL=OFF \
    -DPARE_ARCHIVES="$PWD/build/archives"
  cmake --build "$build" --parallel "$(nproc)"
}

musl() {
  cross_build musl aarch64-linux-musl Linux aarch64
  install_python_packages tests/requirements.txt
  build/venv/bin/python tests/runtime/standalone/compare.py qemu-aarch64 "$work/musl/run_model"
}

(($# > 0)) || set -- debian13 musl macos windows
for system in "$@"; do
  echo "== $system"
  case $system in
    debian13) debian13 ;;
    musl) musl ;;
    macos) cross_build macos aarch64-macos Darwin arm64 ;;
    windows) cross_build windows x86_64-windows-gnu Windows AMD64 ;;
    *) echo "usage: $0 [debian13|musl|macos|windows]..." >&2 && exit 2 ;;
  esac
done
