//! What several of the test programs need.

use tenon::{Model, Options};

/// A model in ONNX's dialect from `%x` to `%y`.
pub fn text_model(options: Options, input: &str, body: &str) -> Model {
    let text = format!(
        r#"module attributes {{onnx.opset = 21}} {{
          func.func @main(%x: {input}) -> tensor<*xf32> attributes {{inputs = ["x"], outputs = ["y"]}} {{
            {body}
            return %y : tensor<*xf32>
        }} }}"#
    );
    options.load_bytes(text).unwrap()
}
