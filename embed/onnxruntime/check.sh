#!/bin/sh
# Runs a program on the `ort` crate with Tenon's library and with ONNX Runtime's, and expects the same output:
# `check.sh [LIBRARY CLIENT]`. Without those two it builds them. `python` must have onnx and onnxruntime.
set -eu
here=$(dirname "$0")
if [ $# -eq 0 ]; then
  cargo build --quiet --manifest-path "$here/Cargo.toml" --lib --example client
  built=${CARGO_TARGET_DIR:-$here/../../target}/debug
  set -- "$built/libtenon_onnxruntime.so" "$built/examples/client"
fi
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

export ORT_DISABLE_TELEMETRY=1
python "$here/tests/models.py" "$work"
package=$(python -c 'import onnxruntime; print(onnxruntime.__path__[0])')
ORT_DYLIB_PATH=$(echo "$package"/capi/libonnxruntime.so.*) "$2" "$work" > "$work/theirs"
ORT_DYLIB_PATH=$(realpath "$1") "$2" "$work" > "$work/ours"
diff "$work/theirs" "$work/ours"
echo "the stand-in for ONNX Runtime's library passed: $(wc -l < "$work/ours") lines agree"
