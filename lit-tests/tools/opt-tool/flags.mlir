// Single passes run in the order given, with one dash or two.
// RUN: opt-tool %s -dce --inline=max-ops=9 -cse -dce -dump-pass-pipeline 2>&1 | FileCheck %s --check-prefix=ORDER
// ORDER: builtin.module(func.func(dce),inline{max-ops=9},func.func(cse),func.func(dce))

// RUN: not opt-tool %s --cse --pass-pipeline=dce 2>&1 | FileCheck %s --check-prefix=BOTH
// BOTH: error: give only one of

// RUN: not opt-tool %s --inlin 2>&1 | FileCheck %s --check-prefix=MISSPELT
// MISSPELT: a similar argument exists: '--inline'

// RUN: opt-tool %s | opt-tool - --verify-each=false --cse | FileCheck %s --check-prefix=PLAIN
// RUN: opt-tool %s --verify-each -o %t
// RUN: opt-tool %t | FileCheck %s --check-prefix=PLAIN
// PLAIN: core.constant dense<[1, 2, 3]> : tensor<3xi32> loc("weights"){{$}}

// A run that fails leaves the output file as it was.
// RUN: not opt-tool %s --inline=max-ops=0 -o %t
// RUN: opt-tool %t | FileCheck %s --check-prefix=PLAIN

// RUN: opt-tool %s --mlir-print-debuginfo | opt-tool --mlir-print-debuginfo | FileCheck %s --check-prefix=POSITIONS
// POSITIONS: loc("weights"("{{.*}}flags.mlir":{{[0-9]+}}:8))

// RUN: opt-tool %s --hide-locations | FileCheck %s --check-prefix=HIDDEN
// RUN: tenon import %s --hide-locations | FileCheck %s --check-prefix=HIDDEN
// HIDDEN: core.constant dense<[1, 2, 3]> : tensor<3xi32>{{$}}

// RUN: opt-tool %s --mlir-elide-elementsattrs-if-larger=3 | FileCheck %s --check-prefix=PLAIN
// RUN: opt-tool %s --mlir-elide-elementsattrs-if-larger=2 | FileCheck %s --check-prefix=ELIDED
// ELIDED: dense_resource<__elided__> : tensor<3xi32>

// RUN: opt-tool --list-passes | FileCheck %s --check-prefix=PASSES
// PASSES: cse func.func Merges
// PASSES: inline builtin.module
// PASSES-NEXT: max-ops=
// PASSES: bufferize func.func
// PASSES: count-references

// The members of a sequence have flags too, but are left out of the help.
// RUN: opt-tool --help | FileCheck %s --check-prefix=HELP --implicit-check-not=--count-references
// HELP: --default-pipeline

// RUN: opt-tool --show-dialects | FileCheck %s --check-prefix=DIALECTS
// DIALECTS: Available Dialects: builtin,cache,core,func,kernel,loop,onnx,stablehlo,tf

// RUN: not opt-tool %S/missing.mlir 2>&1 | FileCheck %s --check-prefix=MISSING
// MISSING: missing.mlir: error: cannot read IR text

func.func @main() -> tensor<3xi32> {
  %w = core.constant dense<[1, 2, 3]> : tensor<3xi32> loc("weights")
  func.call @nothing() : () -> ()
  return %w : tensor<3xi32>
}

func.func private @nothing() {
  return
}
