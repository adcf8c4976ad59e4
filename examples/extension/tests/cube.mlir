// The operator has types, and runs at every level, by its lowering alone.
// RUN: extended-opt %s --shape-inference | FileCheck %s --check-prefix=TYPES
// RUN: extended-opt %s --check-semantics --default-pipeline -o %t
// TYPES: "onnx.com.example::LeakyCube"({{.*}} -> tensor<8xf32>

// `canonicalize` knows that it has no effect.
// RUN: extended-opt %s --canonicalize | FileCheck %s --check-prefix=UNUSED
// UNUSED: LeakyCube
// UNUSED-NOT: LeakyCube

// The pass is part of the default pipeline, and takes its option there.
// RUN: extended-opt %s --to-core | FileCheck %s --implicit-check-not=core.pow
// RUN: extended-opt %s --to-core=max-exponent=2 | FileCheck %s --check-prefix=KEPT
// CHECK: core.select
// KEPT: core.pow

// The limit on rewrites reaches it.
// RUN: extended-opt %s --legalize --expand-powers --max-rewrites=0 | FileCheck %s --check-prefix=KEPT
// RUN: extended-opt %s --legalize --expand-powers --max-rewrites=1 -o %t 2>&1 | FileCheck %s --check-prefix=LAST
// LAST: the last rewrite, number 1, was 'expand' in 'expand-powers'

func.func @main(%x: tensor<8xf32>) -> tensor<*xf32> {
  %y = "onnx.com.example::LeakyCube"(%x) {slope = 0.25} : (tensor<8xf32>) -> tensor<*xf32>
  %unused = "onnx.com.example::LeakyCube"(%y) : (tensor<*xf32>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}
