// Takes any value, and gives it back twice.
func.func @main(%x: !core.any) -> (!core.any, !core.any) attributes {inputs = ["x"], outputs = ["y", "z"]} {
  return %x, %x : !core.any, !core.any
}
