// Counts for ever if `go` is true.
func.func @main(%go: tensor<i1>) -> tensor<i64> attributes {inputs = ["go"], outputs = ["count"]} {
  %zero = core.constant dense<0> : tensor<i64>
  %one = core.constant dense<1> : tensor<i64>
  %count = core.while %zero : tensor<i64> (%seen: tensor<i64>) {
    core.yield %go
  } (%seen: tensor<i64>) {
    %next = core.add %seen, %one : tensor<i64>
    core.yield %next
  }
  return %count : tensor<i64>
}
