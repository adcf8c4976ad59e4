// RUN: tenon run %s --input 'words=["b","z","a"]' --input 'numbers=[3,9,0]' --input 'values=[1.5,2,-4]' | FileCheck %s
// RUN: not tenon run %s --input 'words=["b"]' --input 'numbers=[3,9,0]' --input 'values=[1.5,2,-4]' 2>&1 | FileCheck %s --check-prefix=SHORT

// The importer gives these operators a map as its keys and its values.
// SHORT: the vector of values has an extent of 3 on axis 0, where 1 is needed
func.func @main(%words: tensor<?x!core.string>, %numbers: tensor<?xi64>, %values: tensor<?xf32>) -> (!core.any, !core.any, !core.any, !core.any)
    attributes {inputs = ["words", "numbers", "values"], outputs = ["by_word", "by_number", "dense", "sparse"]} {
  // CHECK: by_word: float32[1, 3] =
  // CHECK-NEXT: [-4.0, 1.5, 0.0]
  %by_word = "onnx.ai.onnx.ml::DictVectorizer"(%words, %values) {string_vocabulary = ["a", "b", "c"]} : (tensor<?x!core.string>, tensor<?xf32>) -> !core.any

  // CHECK: by_number: float32[1, 2] =
  // CHECK-NEXT: [0.0, 2.0]
  %by_number = "onnx.ai.onnx.ml::DictVectorizer"(%numbers, %values) {int64_vocabulary = [1, 9]} : (tensor<?xi64>, tensor<?xf32>) -> !core.any

  // CHECK: dense: int64[1, 3] =
  // CHECK-NEXT: [-4, 1, 2]
  %dense = "onnx.ai.onnx.ml::CastMap"(%numbers, %values) {cast_to = "TO_INT64"} : (tensor<?xi64>, tensor<?xf32>) -> !core.any

  // CHECK: sparse: string[1, 4] =
  // CHECK-NEXT: ["-4.000000", "0.f", "0.f", "1.500000"]
  %sparse = "onnx.ai.onnx.ml::CastMap"(%numbers, %values) {cast_to = "TO_STRING", map_form = "SPARSE", max_map = 4} : (tensor<?xi64>, tensor<?xf32>) -> !core.any
  func.return %by_word, %by_number, %dense, %sparse : !core.any, !core.any, !core.any, !core.any
}
