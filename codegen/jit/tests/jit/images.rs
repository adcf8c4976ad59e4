//! Emitting apart from linking, and what each of the two refuses.

use tenon_ir::{Dense, ElementType, Level};

use super::*;

/// `exp(x * weights) + bias`, with a library call, a maths routine, an outlined region, a constant
/// that is packed, one that is read, and a run-time type. Each call makes new constants.
fn layer(scale: f32, bias_len: usize) -> Module {
    let weights = Dense::vector(ElementType::F32, [scale, 0.0, 0.0, scale]);
    let bias = Dense::vector(ElementType::F32, (1..=bias_len).map(|at| at as f32));
    let body = format!(
        r#"%flat = core.constant {weights_value} : memref<4xf32>
        %bias = core.constant {bias_value} : memref<{bias_len}xf32>
        %w = kernel.view %flat, 0, 2, 2 : memref<2x2xf32>
        %x = core.narrow %any {{to = tensor<1x2xf32>}} : memref<1x2xf32>
        %y = loop.alloc 1, 2 : memref<1x2xf32>
        kernel.call matmul into(%y) a(%x) a_strides(2, 1) b(%w) b_strides(2, 1)
        loop.release %x
        loop.apply %y, %y, 2 {{function = "exp"}}
        loop.parallel 2, 2 (%begin, %end) {{
          loop.for %i = %begin to %end {{
            %old = loop.load %y, %i : tensor<f32>
            %more = loop.load %bias, %i : tensor<f32>
            %new = core.add %old, %more : tensor<f32>
            loop.store %new, %y, %i
          }}
        }}
        return %y : memref<1x2xf32>"#,
        weights_value = format_args!("{{value = {weights}}}"),
        bias_value = format_args!("{{value = {bias}}}"),
    );
    scheduled("(%any: !core.any) -> memref<1x2xf32>", &body)
}

fn first_output(compiled: &Compiled) -> f32 {
    let results = run(compiled, &[tensor(&[1, 2], [1.0f32, 0.0])]).unwrap();
    results[0].as_tensor().unwrap().as_slice::<f32>().unwrap()[0]
}

#[test]
fn an_image_holds_no_address_and_no_weight() {
    // All three are alive at once, so their constants are at different addresses.
    let modules = [layer(1.0, 2), layer(1.0, 2), layer(2.0, 2)];
    let emitted = modules.each_ref().map(|module| emit(module, &Options::default()).unwrap());
    let (image, _) = &emitted[0];
    for ((other, externals), scale) in emitted.iter().zip([1.0f32, 1.0, 2.0]) {
        assert!(image == other);
        let found = first_output(&link(image, externals).unwrap());
        assert!((found - (scale.exp() + 1.0)).abs() < 1e-5, "{found}");
    }
}

#[test]
fn one_image_links_twice_and_is_not_needed_afterwards() {
    let (image, externals) = emit(&layer(1.0, 2), &Options::default()).unwrap();
    let linker = Linker::default();
    let first = linker.link(&image, &externals, &Threads::default(), None).unwrap();
    let second = linker.link(&image, &externals, &Threads::new(2), None).unwrap();
    drop((image, externals, linker));
    let expected = first_output(&first);
    // The second has found the packed weights of the first, and must keep them alive.
    drop(first);
    assert_eq!(first_output(&second), expected);
}

#[test]
fn a_listing_names_what_the_code_imports() {
    let (image, _) = emit(&layer(1.0, 2), &Options::default().with_listing(true)).unwrap();
    let entry = image.listings().last().unwrap();
    let clif = entry.clif.as_ref().unwrap();
    for symbol in ["%routine.parallel", "%math.exp.f32", "%constant.1", "%call.0", "%types.0"] {
        assert!(clif.contains(symbol), "{symbol}\n{clif}");
        assert!(entry.assembly.contains(symbol), "{symbol}\n{}", entry.assembly);
    }
    // The weights are only packed.
    assert!(!clif.contains("%constant.0"), "{clif}");
}

#[test]
fn linking_refuses_other_externals_and_missing_symbols() {
    let (image, _) = emit(&layer(1.0, 3), &Options::default()).unwrap();
    let (_, shorter) = emit(&layer(1.0, 2), &Options::default()).unwrap();
    assert_eq!(
        link(&image, &shorter).unwrap_err().message(),
        "cannot link: the externals are those of another function"
    );

    let probed = parse("()", "loop.probe {step = 1}\nreturn");
    let (image, externals) = emit(&probed, &Options::default()).unwrap();
    assert_eq!(
        link(&image, &externals).unwrap_err().message(),
        "cannot link: nothing defines the symbol 'probe.running'"
    );
}

fn refusal(module: &Module) -> String {
    emit(module, &Options::default()).unwrap_err().message().to_owned()
}

#[test]
fn emitting_verifies_the_function_and_its_level() {
    let mut module =
        parse("(%x: memref<4xf32>) -> index", "%y = loop.load %x, 0 : index\nreturn %y : index");
    assert!(refusal(&module).starts_with("'loop.load' op needs tensor<f32> as its result"));

    module.func_mut("main").unwrap().set_level(Level::Buffer);
    assert_eq!(
        refusal(&module),
        "cannot compile @main: it is at the buffer level, and code is made from the loop level"
    );
}

#[test]
fn what_verifies_but_has_no_code_is_an_error() {
    let signature = "(%x: memref<8xf32>, %s: tensor<f32>, %flag: tensor<i1>, %any: !core.any)";
    let cases = [
        (
            "%v = loop.splat %s : vector<f32>
            loop.for %i = 0 to 8 {vector = true} { loop.store %v, %x, %i, 1 }
            loop.store %v, %x, 0, 1",
            "cannot compile this use of a value of type !loop.vector<f32>",
        ),
        (
            "%v = loop.splat %s : vector<f32>
            %w = core.if %flag : vector<f32> { core.yield %v } { core.yield %v }",
            "cannot compile 'core.if': it gives a vector outside a vector loop",
        ),
        (
            "loop.parallel 1, 1 (%begin, %end) { loop.retain %any }",
            "cannot compile this use of a value of type !core.any",
        ),
        (
            "%slot = loop.slot : memref<4xf32>",
            "cannot compile 'loop.slot': run 'layout-frames' first",
        ),
    ];
    for (body, message) in cases {
        let module = parse(signature, &format!("{body}\nreturn"));
        tenon_ir::verify(&module).unwrap();
        assert_eq!(refusal(&module), message);
    }
}
