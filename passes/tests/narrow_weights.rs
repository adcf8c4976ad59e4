//! Which kernels read narrow weights, and that no run widens a whole weight. The weights must be
//! too large to spell out in a lit test.

use tenon_passes::{PassManager, Pipeline, Registry};

/// A constant `%w` of 4096 elements, which are not all alike.
fn weights(shape: &str, element: &str) -> String {
    let bytes = if element.ends_with("16") { "003c0040".repeat(2048) } else { "0102".repeat(2048) };
    format!("%w = core.constant dense<\"0x{bytes}\"> : tensor<{shape}x{element}>")
}

/// The text of a function of `%x`, which returns `%y`, once it is fused.
fn fused(numerics: &str, input: &str, result: &str, body: &str) -> String {
    let text = format!(
        "module attributes {{tenon.numerics = \"{numerics}\"}} {{
        func.func @main(%x: tensor<{input}>) -> tensor<{result}> {{
          {body}
          return %y : tensor<{result}>
        }} }}"
    );
    let mut module = tenon_ir::text::parse("test", &text).unwrap();
    let pipeline = Pipeline::parse("to-core,fuse", &Registry::standard()).unwrap();
    PassManager::default().run(&pipeline, &mut module).unwrap();
    module.to_string()
}

const SCALED: &str = "%wide = core.cast %w {to = f32} : tensor<64x64xf32>
    %scale = core.constant dense<0.3> : tensor<f32>
    %scales = core.broadcast %scale, 64, 64 : tensor<64x64xf32>
    %b = core.mul %wide, %scales : tensor<64x64xf32>";

#[test]
fn halves_are_read_as_they_are() {
    for element in ["f16", "bf16"] {
        let body = format!(
            "{}
            %wide = core.cast %w {{to = f32}} : tensor<64x64xf32>
            %b = core.transpose %wide {{perm = [1, 0]}} : tensor<64x64xf32>
            %y = core.matmul %x, %b : tensor<?x64xf32>",
            weights("64x64", element)
        );
        let text = fused("strict", "?x64xf32", "?x64xf32", &body);
        assert!(text.contains("kernel.call half_matmul") && !text.contains("64x64xf32"), "{text}");
    }
}

#[test]
fn blocks_of_levels_are_found_through_a_reshape() {
    let body = format!(
        "{}
        %wide = core.cast %w {{to = f32}} : tensor<2x32x64xf32>
        %scale = core.constant dense<[[[0.5]], [[3.0]]]> : tensor<2x1x1xf32>
        %scales = core.broadcast %scale, 2, 32, 64 : tensor<2x32x64xf32>
        %blocks = core.mul %wide, %scales : tensor<2x32x64xf32>
        %b = core.reshape %blocks, 64, 64 : tensor<64x64xf32>
        %y = core.matmul %x, %b : tensor<?x64xf32>",
        weights("2x32x64", "i4")
    );
    let text = fused("default", "?x64xf32", "?x64xf32", &body);
    assert!(
        text.contains("kernel.call blocked_matmul") && text.contains("block_size = 32"),
        "{text}"
    );
}

#[test]
fn only_default_numerics_sum_dequantised_bytes_in_integers() {
    let body = format!(
        "{}\n{SCALED}
        %a = core.cast %x {{to = f32}} : tensor<?x64xf32>
        %y = core.matmul %a, %b : tensor<?x64xf32>",
        weights("64x64", "i8")
    );
    for (numerics, kernel) in [("default", "integer_matmul"), ("strict", "blocked_matmul")] {
        let text = fused(numerics, "?x64xui8", "?x64xf32", &body);
        assert!(text.contains(&format!("kernel.call {kernel}")), "{text}");
    }
}

#[test]
fn only_the_rows_that_are_looked_up_are_widened() {
    let body = format!(
        "{}\n{SCALED}
        %rows = core.broadcast %x, 3, 64 : tensor<3x64xi64>
        %y = core.gather %b, %rows {{follows = [-1, 1]}} : tensor<3x64xf32>",
        weights("64x64", "i8")
    );
    let text = fused("default", "3x1xi64", "3x64xf32", &body);
    assert!(text.contains("64x64xi8") && !text.contains("64x64xf32"), "{text}");
}

#[test]
fn what_no_kernel_reads_narrow_is_widened_once() {
    let body = format!(
        "{}\n{SCALED}
        %y = core.matmul %b, %x : tensor<64x?xf32>",
        weights("64x64", "i8")
    );
    let text = fused("default", "64x?xf32", "64x?xf32", &body);
    assert!(!text.contains("xi8") && !text.contains("kernel.fused"), "{text}");
}
