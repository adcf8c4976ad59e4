// RUN: opt-tool %s --form-wide-regions=target=avx512 --verify-diagnostics | opt-tool | FileCheck %s --check-prefixes=CHECK,AVX512
// RUN: opt-tool %s --form-wide-regions=target=avx2 | opt-tool | FileCheck %s --check-prefixes=CHECK,AVX2
// RUN: opt-tool %s --form-wide-regions=target=neon | FileCheck %s --check-prefix=NEON --implicit-check-not=loop.wide
// RUN: opt-tool %s --schedule=target=avx512 | opt-tool | FileCheck %s --check-prefix=LANES512
// RUN: opt-tool %s --schedule=target=avx2 | opt-tool | FileCheck %s --check-prefix=LANES256

// The loop over the rows goes in too, so that the call is made once.
// CHECK-LABEL: func.func @rows
// AVX512: loop.wide {isa = "avx512"}
// AVX2: loop.wide {isa = "avx2"}
// CHECK-NEXT: loop.for {{.*}} = 0 to %arg2
// CHECK-NOT: core.exp
// CHECK: loop.fma
// AVX512: loop.ldexp
// AVX2-NOT: loop.ldexp
// CHECK: loop.store
// NEON: core.exp
// LANES512-LABEL: func.func @rows
// LANES512: lanes = [64, 32, 1], masked_tail = 8
// LANES256-LABEL: func.func @rows
// LANES256: lanes = [{{.*}}1], masked_tail = 8
func.func @rows(%x: memref<?x103xf32>, %out: memref<?x103xf32>, %rows: tensor<i64>) attributes {tenon.level = "loop"} {
  %width = core.constant dense<103> : tensor<i64>
  loop.for %row = 0 to %rows {
    %start = core.mul %row, %width : tensor<i64>
    %line = loop.advance %x, %start : memref<?xf32>
    %to = loop.advance %out, %start : memref<?xf32>
    loop.for %i = 0 to 103 {vector = true} {
      %v = loop.load %line, %i, 1 : !loop.vector<f32>
      %y = core.exp %v : !loop.vector<f32>
      loop.store %y, %to, %i, 1
    }
  }
  return
}

// The next row's first load would wait for a masked store.
// LANES512-LABEL: func.func @rows_in_place
// LANES512: lanes = [64, 32, 4, 2, 1], no_poll
// LANES256-LABEL: func.func @rows_in_place
// LANES256: lanes = [32, 4, 2, 1], no_poll
func.func @rows_in_place(%x: memref<?x103xf32>, %rows: tensor<i64>) attributes {tenon.level = "loop"} {
  %width = core.constant dense<103> : tensor<i64>
  loop.for %row = 0 to %rows {
    %start = core.mul %row, %width : tensor<i64>
    %line = loop.advance %x, %start : memref<?xf32>
    loop.for %i = 0 to 103 {vector = true} {
      %v = loop.load %line, %i, 1 : !loop.vector<f32>
      %y = core.neg %v : !loop.vector<f32>
      loop.store %y, %line, %i, 1
    }
  }
  return
}

// Neighbours share a region, which gives the scalars that are needed after it. An address that is
// needed after it ends it.
// CHECK-LABEL: func.func @neighbours
// CHECK: %[[SUM:.*]] = loop.wide
// CHECK-NEXT: combine = ["add"]
// CHECK: core.neg
// CHECK-NEXT: loop.for
// CHECK: loop.advance
// CHECK-NEXT: loop.wide
// CHECK: loop.copy
// CHECK: return %[[SUM]]
// LANES512-LABEL: func.func @neighbours
// LANES512: lanes = [64, 16, 1], masked_tail = 16
// LANES256-LABEL: func.func @neighbours
// LANES256: lanes = [32, 8, 1], masked_tail = 8
func.func @neighbours(%x: memref<?xf32>, %y: memref<?xf32>, %n: tensor<i64>) -> tensor<f32> attributes {tenon.level = "loop"} {
  %sum = loop.for %i = 0 to %n {combine = ["add"], vector = true} : tensor<f32> {
    %v = loop.load %x, %i, 1 : !loop.vector<f32>
    core.yield %v
  }
  %negated = core.neg %sum : tensor<f32>
  loop.for %i = 0 to %n {vector = true} {
    %v = loop.splat %negated : !loop.vector<f32>
    loop.store %v, %y, %i, 1
  }
  %rest = loop.advance %y, %n : memref<?xf32>
  loop.for %i = 0 to %n {vector = true} {
    %v = loop.load %x, %i, 1 : !loop.vector<f32>
    loop.store %v, %rest, %i, 1
  }
  loop.copy %x, %rest, %n
  return %sum : tensor<f32>
}

// Only AVX-512 has masks for bytes, and neither has them for strides.
// LANES512-LABEL: func.func @bytes
// LANES512: lanes = [256, 64, 1], masked_tail = 64
// LANES512: lanes = [64, 16, 4, 1], no_poll
// LANES256-LABEL: func.func @bytes
// LANES256: lanes = [128, 32, 8, 4, 1], no_poll
func.func @bytes(%x: memref<?xui8>, %y: memref<?xui8>, %n: tensor<i64>) attributes {tenon.level = "loop"} {
  loop.for %i = 0 to %n {vector = true} {
    %v = loop.load %x, %i, 1 : !loop.vector<ui8>
    loop.store %v, %y, %i, 1
  }
  loop.for %i = 0 to %n {vector = true} {
    %p = core.mul %i, %n : tensor<i64>
    %v = loop.load %x, %p, %n : !loop.vector<ui8>
    loop.store %v, %y, %i, 1
  }
  return
}

// CHECK-LABEL: func.func @declined
// CHECK-NOT: loop.wide
func.func @declined(%x: memref<?xi32>, %n: tensor<i64>) attributes {tenon.level = "loop"} {
  // expected-remark @below {{a loop keeps to 128 bits: it is too short to repay a call}}
  loop.for %i = 0 to 8 {vector = true} {
    %v = loop.load %x, %i, 1 : !loop.vector<i32>
    loop.store %v, %x, %i, 1
  }
  // expected-remark @below {{a loop keeps to 128 bits: no vector instruction gives div of i32}}
  loop.for %i = 0 to %n {vector = true} {
    %v = loop.load %x, %i, 1 : !loop.vector<i32>
    %y = core.div %v, %v : !loop.vector<i32>
    loop.store %y, %x, %i, 1
  }
  return
}
