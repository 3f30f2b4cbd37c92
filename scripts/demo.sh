#!/usr/bin/env bash
# Installs what is missing, builds build/pare, and takes the Fashion-MNIST checkpoint through the
# whole job. The files stay in build/demo. With $PARE set, that executable is used, and none is built.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/setup.sh
[[ -n ${PARE:-} ]] || build pare_product

pare=${PARE:-build/pare}
out=build/demo
data=/usr/share/datasets/fashion-mnist
train=(--data "$data/train-images-idx3-ubyte.gz" --labels "$data/train-labels-idx1-ubyte.gz")
test=(--data "$data/t10k-images-idx3-ubyte.gz" --labels "$data/t10k-labels-idx1-ubyte.gz")
mkdir -p $out

step() {
  printf '\n$ pare %s\n' "${*//$data/\$DATA}"
  $pare "$@"
}

# Prints one value from a command's JSON, through a Python format.
field() {
  local key=$1 format=$2
  shift 2
  $pare "$@" --json 2>/dev/null |
    python3 -c "import json, sys; print(format(json.load(sys.stdin)$key, '$format'))"
}

row() {
  printf '%-16s %10s %8s %12s\n' "$1" "$(stat -c %s "$2")" \
    "$(field "['top1']" .1% eval "$2" "${test[@]}" --range=0,1)" \
    "$(field "['latency_ms']['median']" .3f bench "$2" --runs 500)"
}

echo "DATA=$data"
step freeze testdata/fashion_mnist/model.ckpt.meta -o $out/frozen.pb
step convert $out/frozen.pb -o $out/dense.tflite --range=0,1 --verify
step verify $out/dense.tflite --expect testdata/fashion_mnist
step prune $out/dense.tflite -o $out/pruned.tflite --sparsity 0.8 --steps 2000 "${train[@]}"
step quantize $out/pruned.tflite -o $out/uint8.tflite --type uint8 --target hexagon "${train[@]}"
step verify $out/uint8.tflite --backend xnnpack "${test[@]}" --samples 1000 --min-agreement 0.98 \
  --min-top1 0.88
step verify $out/uint8.tflite --backend hexagon --strict --data "$data/t10k-images-idx3-ubyte.gz" \
  --samples 50

printf '\n%-16s %10s %8s %12s\n' stage bytes top-1 'latency, ms'
row frozen $out/frozen.pb
row converted $out/dense.tflite
row 'pruned to 80%' $out/pruned.tflite
row uint8 $out/uint8.tflite
