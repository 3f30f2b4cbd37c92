#!/usr/bin/env bash
# Uses the last commit as its users get it: from a clone, from the .deb, and through FetchContent.
# The last is built with ThreadSanitizer, and runs interpreters that share a model.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/setup.sh
install_packages git dpkg-dev file
url=file://$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

packages_in() { sed 's/([^)]*)//g' <<<"$1" | tr -s ', ' '\n' | sort -u; }

echo "== A clone"
git clone --quiet "$url" "$work/clone"
cd "$work/clone"
scripts/demo.sh

echo "== The .deb"
(cd build && cpack)
package=$(echo "$PWD"/build/pare_*.deb)
apt-get install --simulate --quiet "$package" >/dev/null
dpkg-deb --extract "$package" "$work/root"
depends=$(dpkg-deb --field "$package" Depends)
echo "Depends: $depends"
for library in $(objdump -p "$work"/root/usr/{bin/pare,lib/*.so,lib/pare/hexagon/*emulator.so} |
  awk '$1 == "NEEDED" {print $2}' | sort -u); do
  names=$(dpkg-query --search "*/$library" | cut -d: -f1 |
    xargs dpkg-query --show -f '${Package} ${Provides} ')
  [[ -n $(comm -12 <(packages_in "$names") <(packages_in "$depends")) ]] ||
    { echo "No dependency provides $library" && exit 1; }
done
rm -r build # so that nothing can come from there
PARE=$work/root/usr/bin/pare scripts/demo.sh

echo "== FetchContent"
cmake -S tests/runtime/api -B "$work/user" -G Ninja --log-level=WARNING -DPARE_URL="$url" \
  -DPARE_COMMIT="$(git rev-parse HEAD)" -DCMAKE_CXX_FLAGS=-fsanitize=thread
cmake --build "$work/user" --parallel "$(nproc)"
# ThreadSanitizer cannot start under some kernels' address randomization.
setarch --addr-no-randomize "$work/user/shared_model" testdata/recorded/*/model.tflite
