//! Products and convolutions that are rearranged only at sizes which random programs do not reach.
//! All numbers are small integers, so that every order of a sum gives the same.

use std::fmt::Write;

use tenon_driver::{Backend, Settings};
use tenon_runtime::host::Value;
use tenon_runtime::threads::Threads;

use crate::{compile, run, tensor};

/// -1, 0 and 1, in no short pattern.
fn numbers(shape: &[usize]) -> impl Iterator<Item = f32> + use<> {
    let count = shape.iter().product::<usize>() as u32;
    (1..=count).map(|at| (at.wrapping_mul(at).wrapping_mul(0x9e37_79b1) >> 16) as f32 % 3.0 - 1.0)
}

fn ty(shape: &[usize]) -> String {
    let extents: Vec<_> = shape.iter().map(usize::to_string).collect();
    format!("tensor<{}xf32>", extents.join("x"))
}

fn constant(shape: &[usize]) -> String {
    let mut digits = String::new();
    for byte in numbers(shape).flat_map(f32::to_le_bytes) {
        write!(digits, "{byte:02x}").unwrap();
    }
    format!(r#"core.constant dense<"0x{digits}"> : {}"#, ty(shape))
}

/// Holds a function of `%x` against the interpreter, on one thread and on several.
fn check(shape: &[usize], body: &str, tolerance: f32) {
    let x: Value = tensor(shape, numbers(shape));
    let result = |settings| -> Vec<f32> {
        run(&compile(&format!("%x: {}", ty(shape)), body, settings), &[&x])
    };
    let expected = result(Settings { backend: Backend::Interp, ..Settings::default() });
    assert!(expected.iter().any(|&element| element != expected[0]), "the case shows nothing");
    for threads in [1, 3] {
        let found = result(Settings { threads: Threads::new(threads), ..Settings::default() });
        assert_eq!(found.len(), expected.len());
        let wrong =
            found.iter().zip(&expected).position(|(a, b)| a.is_nan() || (a - b).abs() > tolerance);
        assert_eq!(wrong, None, "for {shape:?} on {threads} threads");
    }
}

#[test]
fn a_recurrence_by_panels_is_right_in_both_directions() {
    // Panels of every width, with and without zeros in the last.
    for [depth, columns] in [[64, 192], [70, 256], [90, 160], [100, 112], [77, 125], [40, 300]] {
        for steps in [1, 2, 5] {
            let state = ty(&[1, depth]);
            let wide = ty(&[1, columns]);
            let weights = constant(&[columns, depth]);
            let matrix = ty(&[depth, columns]);
            let last = columns - depth;
            let carried = format!("(%i: tensor<i64>, %h: {state}, %sum: {wide})");
            let body = format!(
                "%stored = {weights}
                 %w = core.transpose %stored {{perm = [1, 0]}} : {matrix}
                 %none = core.constant dense<0.0> : {wide}
                 %fives = core.constant dense<5.0> : {state}
                 %zero = core.constant dense<0> : tensor<i64>
                 %one = core.constant dense<1> : tensor<i64>
                 %steps = core.constant dense<{steps}> : tensor<i64>
                 %end:3 = core.while %zero, %x, %none : tensor<i64>, {state}, {wide} {carried} {{
                   %go = core.lt %i, %steps : tensor<i1>
                   core.yield %go
                 }} {carried} {{
                   %y = core.matmul %h, %w : {wide}
                   %total = core.add %sum, %y : {wide}
                   %part = core.slice %y, {last}, {depth}, 1 {{axis = 1}} : {state}
                   %next = core.rem %part, %fives : {state}
                   %later = core.add %i, %one : tensor<i64>
                   core.yield %later, %next, %total
                 }}
                 return %end#2 : {wide}"
            );
            check(&[1, depth], &body, 0.0);
        }
    }
}

#[test]
fn a_depthwise_convolution_in_bands_is_right_at_their_edges() {
    for [images, height, width, stride] in [[1_usize, 131, 128, 1], [3, 91, 250, 2]] {
        let input = [images, height, width, 16];
        let pixels = [images, height.div_ceil(stride), width.div_ceil(stride)];
        let between = ty(&[&pixels[..], &[16]].concat());
        let output = ty(&[&pixels[..], &[2]].concat());
        let sizes = format!("{}, {}, {}, 16", pixels[0], pixels[1], pixels[2]);
        let body = format!(
            "%d = {}
             %bias = {}
             %p = {}
             %input = core.neg %x : {}
             %sums = core.conv %input, %d, 1, 1, 1, 1 {{dilations = [1, 1], groups = 16, strides = [{stride}, {stride}]}} : {between}
             %biases = core.broadcast %bias, {sizes} : {between}
             %t = core.max %sums, %biases : {between}
             %products = core.conv %t, %p, 0, 0, 0, 0 {{dilations = [1, 1], groups = 1, strides = [1, 1]}} : {output}
             %y = core.abs %products : {output}
             return %y : {output}",
            constant(&[3, 3, 1, 16]),
            // It differs from row to row, so that an epilogue must know where its band is.
            constant(&[images, pixels[1], 1, 16]),
            constant(&[1, 1, 16, 2]),
            ty(&input),
        );
        check(&input, &body, 0.0);
    }
}

#[test]
fn convolutions_fill_their_columns_of_a_concatenation() {
    // Winograd's method takes the second branch, along two axes and then along one.
    for (pixels, window, padding) in
        [([14, 15], [3, 3], "1, 1, 1, 1"), ([1, 150], [1, 7], "0, 0, 3, 3")]
    {
        let of = |channels| ty(&[2, pixels[0], pixels[1], channels]);
        let settings = "{dilations = [1, 1], groups = 1, strides = [1, 1]}";
        let [narrow, wide, whole] = [of(21), of(72), of(21 + 48 + 72)];
        let body = format!(
            "%v = {}
             %w = {}
             %a = core.conv %x, %v, 0, 0, 0, 0 {settings} : {narrow}
             %first = core.abs %a : {narrow}
             %b = core.conv %x, %w, {padding} {settings} : {wide}
             %last = core.neg %b : {wide}
             %y = core.concat %first, %x, %last {{axis = 3}} : {whole}
             return %y : {whole}",
            constant(&[1, 1, 48, 21]),
            constant(&[window[0], window[1], 48, 72]),
        );
        check(&[2, pixels[0], pixels[1], 48], &body, 0.01);
    }
}

#[test]
fn a_volume_convolved_as_planes_is_right_for_any_window_in_depth() {
    for [taps, stride, dilation, before, after] in
        [[3, 1, 1, 1, 1], [2, 2, 1, 0, 1], [3, 1, 2, 3, 0], [5, 3, 1, 0, 0]]
    {
        let input = [2, 7, 17, 16, 9];
        let span = (taps - 1) * dilation + 1;
        let depth = (input[1] + before + after - span) / stride + 1;
        let output = ty(&[2, depth, 16, 16, 17]);
        let settings =
            format!("{{dilations = [{dilation}, 1, 1], groups = 1, strides = [{stride}, 1, 1]}}");
        let body = format!(
            "%w = {}
             %y = core.conv %x, %w, {before}, {after}, 0, 1, 1, 1 {settings} : {output}
             return %y : {output}",
            constant(&[taps, 3, 3, 9, 17]),
        );
        check(&input, &body, 0.0);
    }
}
