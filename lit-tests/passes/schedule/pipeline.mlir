// RUN: opt-tool %s --check-semantics --fuse --bufferize --lower-to-loops --vectorize --schedule=target=sse2 | opt-tool | FileCheck %s

// CHECK-LABEL: func.func @column_sums
// CHECK: {schedule = {lanes = [32, 8, 1], no_poll = true}, vector = true}
// CHECK: schedule = {interleave = [1, 4, 4], no_poll = true}
func.func @column_sums(%x: tensor<50x40xf32>) -> tensor<40xf32> {
  %y = core.reduce %x {combine = "add", axes = [0]} : tensor<40xf32>
  return %y : tensor<40xf32>
}
