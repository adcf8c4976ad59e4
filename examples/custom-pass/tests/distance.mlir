// RUN: custom-opt %s --check-semantics --absorb-negation --fuse --bufferize --lower-to-loops --vectorize -o %t
// RUN: custom-opt %s --absorb-negation | FileCheck %s
// CHECK: core.sub %arg0, %arg1

// RUN: not custom-opt %s --check-semantics --absorb-negation --cse --cancel-square --canonicalize 2>&1 \
// RUN:   | FileCheck %s --check-prefix=WRONG
// WRONG: error: pass 'cancel-square' changed @main: result 0 differs in

func.func @main(%a: tensor<?x4xf32>, %b: tensor<?x4xf32>) -> tensor<?x4xf32> {
  %negated = core.neg %b : tensor<?x4xf32>
  %gap = core.add %a, %negated : tensor<?x4xf32>
  %square = core.mul %gap, %gap : tensor<?x4xf32>
  %distance = core.sqrt %square : tensor<?x4xf32>
  return %distance : tensor<?x4xf32>
}
