//! The text format keeps every bit, and refuses what is malformed without a panic.

use tenon_ir::limits::MAX_NESTING;
use tenon_ir::text::{Style, parse, report};
use tenon_ir::{Attr, Dense, ElementType, Func, Loc, Module};

const SAMPLE: &str = r#"module attributes {onnx.opset = 17, tenon.format = 2} {
  func.func @main(%arg0: tensor<?x4xf32, #core.dims<"s0", 4>>, %arg1: tensor<*xf32>) -> tensor<?x4xf32> attributes {inputs = ["x", "y\22\0A"]} {
    %cm3_i64 = core.constant dense<-3> : tensor<i64>
    %true = core.constant dense<true> : tensor<i1>
    %0:2 = core.while %cm3_i64, %true : tensor<i64>, tensor<i1> (%arg2: tensor<i64>, %arg3: tensor<i1>) {
      core.yield %arg3
    } (%arg4: tensor<i64>, %arg5: tensor<i1>) {
      %1 = func.call @"odd name"(%arg4) : (tensor<i64>) -> tensor<i64> loc("größe"("onnx.Add"))
      core.yield %1, %arg5
    }
    core.if %0#1 {
      core.fail %0#0 {message = "at {}"} loc(from "tf.Assert")
    }
    %2 = core.dispatch %arg1 {keys = ["rank"]} : !core.any (%arg6: tensor<*xf32>) {
      %3 = "onnx.Loop"(%arg6) ({
      ^bb0(%arg7: !core.list<f32>, %arg8: !core.optional<!core.list<tensor<2xf32>>>, %arg9: none):
        "onnx.Yield"(%arg6) : (tensor<*xf32>) -> ()
      }) {alpha = 0.1 : f32, flag, shape = #tf.shape<16x1>, t = dense<[[1.0, -0.0], [1.0e-30, 0x7FC00001]]> : tensor<2x2xf32>} : (tensor<*xf32>) -> tensor<!tf.variant<tensor<0x4xf32>>> loc("loop")
      return %3 : tensor<!tf.variant<tensor<0x4xf32>>>
    }
    return %arg0 : tensor<?x4xf32, #core.dims<"s0", 4>>
  }
  func.func private @"odd name"(%arg0: memref<?x2xf32, {dims = ["s1", 2]}>, %arg1: tensor<2x!tf.string>) attributes {tenon.level = "buffer"} {
    return
  }
  func.func @loops(%arg0: memref<8xf32>, %arg1: tensor<i64>) attributes {tenon.level = "loop"} {
    %0 = core.constant dense<[1.0, 2.0]> : memref<2xf32>
    loop.parallel %arg1, -1 (%arg2, %arg3) {
      %1 = loop.for %arg4 = %arg2 to 8 {combine = ["add"]} : tensor<f32> {
        %2 = loop.load %0, 1 : tensor<f32>
        core.yield %2
      }
    }
    return
  }
}
"#;

fn reread(module: &Module, style: Style) -> Module {
    let text = style.module(module).to_string();
    parse("test", &text).unwrap_or_else(|error| panic!("{}", report(&error, "test", &text)))
}

fn refusal(text: &str) -> String {
    parse("test", text).expect_err("the text is malformed").message().to_owned()
}

fn reread_attr(attr: Attr) -> Attr {
    let mut module = Module::default();
    module.attrs_mut().insert("test.value".into(), attr);
    reread(&module, Style::default()).attrs()["test.value"].clone()
}

#[test]
fn every_style_reads_back() {
    let module = parse("test", SAMPLE).unwrap();
    assert_eq!(module.to_string(), SAMPLE);
    for style in [Style::default().generic(true), Style::default().debug_info(true)] {
        assert_eq!(reread(&module, style).to_string(), SAMPLE);
        assert_eq!(
            style.module(&reread(&module, style)).to_string(),
            style.module(&module).to_string()
        );
    }
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    let saved = format!("\u{feff}// a comment\r\n{}", SAMPLE.replace('\n', "\r\n"));
    let text = tenon_ir::text::decode(saved.as_bytes()).unwrap();
    assert!(text.starts_with("// a comment"));
    assert_eq!(parse("test", &saved).unwrap().to_string(), SAMPLE);
}

#[test]
fn constants_keep_their_bits() {
    let mut state = 1u64;
    let mut random = || {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        state.rotate_left(29)
    };
    for &element in ElementType::NUMERIC {
        let mask = u64::MAX >> (64 - element.bits());
        // The last is the one `f32` whose shortest decimal rounds to its neighbour by way of `f64`.
        let special =
            [0, mask, mask >> 1, !(mask >> 1), 1, 0x7f80_0001, 0x7ff0_0000_0000_0001, 0x15ae_43fd];
        for count in [8, 100, 1001] {
            let mut bytes = Vec::new();
            let patterns = special.into_iter().chain(std::iter::repeat_with(&mut random));
            patterns.take(count).for_each(|bits| element.push_bits(&mut bytes, bits & mask));
            let dense = Attr::Dense(Dense::new(element, &[count as i64], bytes).unwrap());
            assert_eq!(reread_attr(dense.clone()), dense);
        }
        for bits in special {
            let splat = Attr::Dense(Dense::splat_bits(element, &[1 << 40], bits & mask).unwrap());
            assert_eq!(reread_attr(splat.clone()), splat);
        }
    }
    for value in
        [0.1, -0.0, 1e300, 1e16, 0.1f32.into(), f64::NAN, f64::from_bits(0x7ff0_0000_0000_0001)]
    {
        assert_eq!(reread_attr(value.into()), value.into());
    }
}

#[test]
fn names_from_a_model_stay_text() {
    let name = "a\"b\\\n// ----- \u{202e}}) é\0";
    let mut func = Func::new(name);
    func.set_own_loc(Loc::default().with_node(name));
    func.attrs_mut().insert(name.into(), name.into());
    let mut module = Module::default();
    module.insert(func);
    assert!(!module.to_string().contains("//"));
    let module = reread(&module, Style::default());
    let func = module.func(name).unwrap();
    assert_eq!((func.own_loc().node(), func.attrs()[name].as_str()), (Some(name), Some(name)));
}

#[test]
fn damaged_text_is_refused_or_reads_back() {
    let generic = Style::default()
        .generic(true)
        .debug_info(true)
        .module(&parse("test", SAMPLE).unwrap())
        .to_string();
    for text in [SAMPLE, &generic] {
        for (at, character) in text.char_indices().step_by(3) {
            let before = &text[..at];
            let after = &text[at + character.len_utf8()..];
            for damaged in
                [before.to_owned(), format!("{before}{after}"), format!("{before}é{after}")]
            {
                match parse("test", &damaged) {
                    Ok(module) => assert_eq!(
                        reread(&module, Style::default()).to_string(),
                        module.to_string()
                    ),
                    Err(error) => {
                        assert!(report(&error, "test", &damaged).ends_with('^'), "{error}")
                    }
                }
            }
        }
    }
}

#[test]
fn nesting_is_bounded() {
    let regions = |depth| {
        format!(
            "func.func @f() {{ {} {} }}",
            "\"a.b\"() ({".repeat(depth),
            "}) : () -> ()".repeat(depth)
        )
    };
    assert!(parse("test", &regions(MAX_NESTING)).is_ok());
    assert!(refusal(&regions(MAX_NESTING + 1)).contains("nest more than"));
    for opening in ["[", "{a = ", "!core.optional<", "tensor<!tf.variant<", "loc(\"a\"("] {
        let opening = opening.repeat(100_000).replace("(loc(", "(");
        assert!(refusal(&format!("#a = {opening}")).contains("nest more than"));
    }
    assert!(refusal("#loc = loc(#loc)").contains("nest more than"));
}

#[test]
fn aliases_cannot_stand_for_something_vast() {
    let doublings: String =
        (0..60).map(|level| format!("#a{} = [#a{level}, #a{level}]\n", level + 1)).collect();
    assert_eq!(refusal(&format!("#a0 = 1\n{doublings}")), "aliases expand to too much text");
}

#[test]
fn a_report_points_into_a_long_line() {
    let text =
        format!("func.func @f() {{\n{}core.yield %x{}\n}}", " ".repeat(500), " ".repeat(500));
    let report = report(&parse("f.mlir", &text).unwrap_err(), "f.mlir", &text);
    let [heading, line, caret] = report.lines().collect::<Vec<_>>()[..] else { panic!("{report}") };
    assert_eq!(heading, "f.mlir:2:512: error: use of undefined value %x");
    assert!(line.len() < 300);
    assert_eq!(line.find("%x"), caret.find('^'));
}
