// Never ends if `go` is true.
func.func @main(%go: tensor<i1>) -> tensor<i1> attributes {inputs = ["go"], outputs = ["stopped"]} {
  %last = core.while %go : tensor<i1> (%again: tensor<i1>) {
    core.yield %again
  } (%same: tensor<i1>) {
    core.yield %same
  }
  return %last : tensor<i1>
}
