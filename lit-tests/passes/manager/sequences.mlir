// The default pipeline is its two halves.
// RUN: opt-tool %s --default-pipeline --check-semantics | FileCheck %s
// RUN: opt-tool %s --to-core | opt-tool --to-loops | FileCheck %s
// CHECK: loop.for

// A sequence is dumped as a whole if it is named, and otherwise member by member.
// RUN: opt-tool %s -o %t --default-pipeline --mlir-print-ir-before=to-loops --mlir-print-ir-after=to-core,fuse 2>&1 \
// RUN:   | FileCheck %s --check-prefix=NAMED --implicit-check-not=Dump
// NAMED: IR Dump After to-core
// NAMED-NEXT: module
// NAMED: IR Dump Before to-loops
// NAMED-NEXT: func.func @main
// NAMED: IR Dump After fuse
// NAMED: kernel.fused

// RUN: opt-tool %s -o %t --to-core --mlir-print-ir-after-change 2>&1 | FileCheck %s --check-prefix=CHANGE --implicit-check-not=Dump
// CHANGE: IR Dump After legalize
// CHANGE: IR Dump After canonicalize

// RUN: opt-tool %s -o %t --to-core --to-core --mlir-print-ir-after=to-core --mlir-print-ir-after-change 2>&1 \
// RUN:   | FileCheck %s --check-prefix=ONCE --implicit-check-not=Dump
// ONCE: IR Dump After to-core

// RUN: opt-tool %s -o %t --default-pipeline --mlir-timing --mlir-pass-statistics 2>&1 | FileCheck %s --check-prefix=REPORTS
// REPORTS: default-pipeline
// REPORTS-NEXT: to-core
// REPORTS: canonicalize
// REPORTS-NEXT: (S) 1 unary-of-unary
// REPORTS: %) default-pipeline
// REPORTS-NEXT: %) to-core
// REPORTS-NEXT: %) legalize
// REPORTS: %) to-loops

// An option of a sequence reaches its members, and the pipeline prints so that it parses back.
// RUN: opt-tool %s -o %t --to-core=disable-patterns=unary-of-unary --dump-pass-pipeline 2>&1 | FileCheck %s --check-prefix=OPTIONS
// RUN: opt-tool %s -p 'to-core{disable-patterns=unary-of-unary enable-patterns="" max-ops=9}' | FileCheck %s --check-prefix=KEPT
// OPTIONS: builtin.module(to-core{disable-patterns=unary-of-unary enable-patterns=""
// KEPT-COUNT-2: core.neg

// A local reproducer holds the member that failed.
// RUN: not opt-tool %s --default-pipeline --default-pipeline --mlir-pass-pipeline-crash-reproducer=%t --mlir-pass-pipeline-local-reproducer
// RUN: not opt-tool %t --run-reproducer --dump-pass-pipeline 2>&1 | FileCheck %s --check-prefix=LOCAL
// LOCAL: builtin.module(legalize)
// LOCAL: cannot be legalised

func.func @main(%x: tensor<64xf32>) -> tensor<*xf32> {
  %negated = "onnx.Neg"(%x) : (tensor<64xf32>) -> tensor<*xf32>
  %back = "onnx.Neg"(%negated) : (tensor<*xf32>) -> tensor<*xf32>
  %y = "onnx.Relu"(%back) : (tensor<*xf32>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}
