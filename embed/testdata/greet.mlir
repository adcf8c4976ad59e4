// Greets each name, and measures it in bytes.
func.func @main(%names: tensor<?x!core.string>) -> (tensor<?x!core.string>, tensor<?xi64>)
    attributes {inputs = ["names"], outputs = ["greetings", "lengths"]} {
  %hello = core.constant dense<"hello, "> : tensor<!core.string>
  %greetings = core.regex_replace %names, %hello {pattern = "^"} : tensor<?x!core.string>
  %lengths = core.string_length %names : tensor<?xi64>
  return %greetings, %lengths : tensor<?x!core.string>, tensor<?xi64>
}
