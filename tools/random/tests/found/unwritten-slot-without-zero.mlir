// An unwritten slot reads as clear bits, even in a type that has no zero.
module attributes {tenon.format = 1} {
  func.func @main() -> tensor<f8E8M0FNU> attributes {inputs = [], outputs = ["y0"], patterns = [], shapes = []} {
    %c2_i64 = core.constant dense<2> : tensor<i64>
    %0 = core.constant dense<> : tensor<0xi64>
    %1 = core.list_new %c2_i64, %0 {element = f8E8M0FNU} : !core.list<tensor<f8E8M0FNU>>
    %c2_i64_1 = core.constant dense<2> : tensor<i64>
    %2 = core.constant dense<0xFF> : tensor<f8E8M0FNU>
    %3 = core.list_insert %1, %c2_i64_1, %2 : !core.list<tensor<f8E8M0FNU>>
    %c1_i64 = core.constant dense<1> : tensor<i64>
    %4 = core.constant dense<> : tensor<0xi64>
    %5 = core.list_get %3, %c1_i64, %4 {element = f8E8M0FNU} : tensor<f8E8M0FNU>
    return %5 : tensor<f8E8M0FNU>
  }
}
