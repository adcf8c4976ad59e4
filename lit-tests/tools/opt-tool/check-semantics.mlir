// Every level runs. examples/custom-pass shows that a wrong pass is named.
// RUN: opt-tool %s --split-input-file --verify-diagnostics --check-semantics --check-seed=7 \
// RUN:   --shape-inference --legalize --canonicalize --cse --licm --fuse --bufferize --lower-to-loops --vectorize \
// RUN:   | FileCheck %s

// CHECK: loop.for
func.func @main(%x: tensor<?x20xf32>, %scale: tensor<f32>) -> tensor<*xf32>
    attributes {inputs = ["x", "scale"], defaults = {scale = dense<0.5> : tensor<f32>}} {
  %scaled = "onnx.Mul"(%x, %scale) : (tensor<?x20xf32>, tensor<f32>) -> tensor<*xf32>
  %y = "onnx.Softmax"(%scaled) : (tensor<*xf32>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}

// -----

// expected-error @below {{cannot check @always_fails: it fails before any pass}}
func.func @always_fails() {
  core.fail {message = "no"}
}

// -----

// expected-error @below {{cannot check @noise: its results differ from run to run}}
func.func @noise() -> tensor<ui64> {
  %bits = core.random : tensor<ui64>
  return %bits : tensor<ui64>
}

// -----

// expected-error @below {{cannot be a random !core.list<tensor<2xf32>>}}
func.func @takes_a_list(%list: !core.list<tensor<2xf32>>) {
  return
}
