# shellcheck shell=bash
# Sourced by the other scripts, from the project's root. Each function does only what is missing.

BUILD_PACKAGES=(
  g++ cmake ninja-build protobuf-compiler libprotobuf-dev flatbuffers-compiler libflatbuffers-dev
  libeigen3-dev libcli11-dev libspdlog-dev libfmt-dev libhwy-dev nlohmann-json3-dev
  libtomlplusplus-dev zlib1g-dev libsnappy-dev libjpeg-dev libpng-dev libicu-dev libminizip-dev
  libexif-dev libisal-dev libhdf5-dev libsndfile1-dev opencl-c-headers
  catch2 clang lld qemu-user dataset-fashion-mnist python3
)
JAVA_PACKAGES=(default-jdk-headless junit4)
LINT_PACKAGES=(clang-format clang-22 clang-tidy-22)

install_packages() {
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "Installing ${missing[*]}"
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# Installs a requirements file into build/venv.
install_python_packages() {
  install_packages python3-venv
  [[ -x build/venv/bin/pip ]] || /usr/bin/python3 -m venv build/venv
  build/venv/bin/pip install --quiet --disable-pip-version-check --requirement "$1"
}

# Builds the named targets, or all, with the preset in $PRESET.
build() {
  install_packages "${BUILD_PACKAGES[@]}"
  cmake --preset "${PRESET:-release}" --log-level=WARNING >/dev/null
  cmake --build --preset "${PRESET:-release}" --parallel "$(nproc)" --target "${@:-all}"
}
