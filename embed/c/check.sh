#!/bin/sh
# Compiles and runs the C library's tests and its example: `check.sh [FOLDER]`. Without a folder that holds the library,
# it builds one.
set -eu
if [ $# -gt 0 ]; then
  built=$(cd "$1" && pwd)
fi
cd "$(dirname "$0")/../.."
if [ $# -eq 0 ]; then
  cargo build --quiet --package tenon-c
  built=$(cd "${CARGO_TARGET_DIR:-target}/debug" && pwd)
fi

compile() {
  "${CC:-cc}" -std=c11 -Wall -Wextra -Wpedantic -Werror -I embed/c/include "$1" -o "$built/$2" \
    -L "$built" -Wl,-rpath,"$built" -ltenon_c
}

compile embed/c/tests/interface.c c-interface
(cd embed/testdata && "$built/c-interface")
compile examples/embedding/score.c c-score
test "$("$built/c-score" examples/embedding/scorer.mlir)" = "score: 0.500 0.881"
echo "the C library passed"
