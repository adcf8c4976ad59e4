//! Programs of the kinds and sizes that the transformations for speed wait for, which random ones
//! seldom reach.

use tenon_passes::{PassManager, Pipeline};
use tenon_random::{Case, compare};

const WHOLE: &str =
    "dense<[3.0, -1.0, 0.0, 2.0, -4.0, 1.0, 1.0, -2.0, 4.0, 0.0, -3.0]> : tensor<11xf32>";
const WITH_NAN: &str = "dense<[3.0, -1.0, 0.0, 0x7FC00000, -4.0, 1.0, 0xFFC00000, -2.0, 4.0, 2.0, -3.0, 1.0, 0.0]> : tensor<13xf32>";

/// Holds the compiled program against the interpreter. Its inputs are `%x0` and on, and its result
/// is `%y`.
///
/// A line of `body` is IR text, or short for it: `%result = Op(operands) {attributes}`.
fn check(inputs: &[(&[usize], &str)], body: &str) {
    let tensor = |shape: &[usize]| {
        format!("tensor<{}f32>", String::from_iter(shape.iter().map(|n| format!("{n}x"))))
    };
    let arguments =
        inputs.iter().enumerate().map(|(number, input)| format!("%x{number}: {}", tensor(input.0)));
    let list = |items: Vec<String>| items.join(", ");
    let text = format!(
        "module attributes {{onnx.opset = 12}} {{
           func.func @main({}) -> tensor<*xf32> attributes {{shapes = [{}], patterns = [{}]}} {{
             {body}
             return %y : tensor<*xf32>
         }} }}",
        list(arguments.collect()),
        list(inputs.iter().map(|input| format!("{:?}", input.0)).collect()),
        list(inputs.iter().map(|input| input.1.into()).collect()),
    );
    let mut module =
        tenon_ir::text::parse("case", &typed(&text, inputs.iter().map(|input| tensor(input.0))))
            .unwrap();
    let legalize = Pipeline::parse("legalize", tenon_driver::Compiler::new().registry()).unwrap();
    PassManager::default().run(&legalize, &mut module).unwrap();
    let outcome = compare(&Case::parse("case", &module.to_string()).unwrap());
    assert_eq!(outcome, Ok(()), "{:?}\n{body}", Vec::from_iter(inputs.iter().map(|input| input.0)));
}

/// Gives each line that starts as `%result = Op(` its generic form.
fn typed(text: &str, inputs: impl Iterator<Item = String>) -> String {
    let mut types: Vec<_> =
        inputs.enumerate().map(|(number, ty)| (format!("%x{number}"), ty)).collect();
    let mut generic = |line: &str| {
        let (result, call) = line
            .trim()
            .split_once(" = ")
            .filter(|(_, call)| call.starts_with(char::is_uppercase))?;
        let (op, rest) = call.split_once('(')?;
        let type_of = |name| {
            types.iter().find(|known| known.0 == name).map_or("tensor<*xf32>", |known| &known.1)
        };
        let operands =
            Vec::from_iter(rest.split_once(')')?.0.split_terminator(", ").map(type_of)).join(", ");
        let element = [("Less", "i1"), ("Constant", "i64")]
            .iter()
            .find(|known| known.0 == op)
            .map_or("f32", |known| known.1);
        types.push((result.into(), format!("tensor<*x{element}>")));
        Some(format!("{result} = \"onnx.{op}\"({rest} : ({operands}) -> tensor<*x{element}>"))
    };
    Vec::from_iter(text.lines().map(|line| generic(line).unwrap_or(line.into()))).join("\n")
}

#[test]
fn rows_go_in_bands_of_any_height() {
    let normalise = "%mean = ReduceMean(%x0) {axes = [-1]}
        %centred = Sub(%x0, %mean)
        %square = Mul(%centred, %centred)
        %variance = ReduceMean(%square) {axes = [-1]}
        %deviation = Sqrt(%variance)
        %y = Div(%centred, %deviation)";
    let softmax = "%most = ReduceMax(%x0) {axes = [-1]}
        %shifted = Sub(%x0, %most)
        %power = Exp(%shifted)
        %sum = ReduceSum(%power) {axes = [-1]}
        %y = Div(%power, %sum)";
    for shape in [&[16, 32][..], &[17, 33], &[3, 21, 19], &[2, 131, 200], &[5, 700]] {
        check(&[(shape, WHOLE)], normalise);
        check(&[(shape, WHOLE)], softmax);
    }
    check(&[(&[37, 16], "dense<[1.0, 0xFF800000, -200.0, 3.0, -95.0]> : tensor<5xf32>")], softmax);
}

#[test]
fn a_sum_of_exponentials_divides_at_any_magnitude() {
    let share = "%power = Exp(%x0)
        %sum = ReduceSum(%power) {axes = [-1]}
        %y = Div(%power, %sum)";
    for pattern in [
        "[-93.0, -94.0, -93.5]",
        "[84.0, 85.0, 85.5]",
        "[0.0, 100.0, 1.0]",
        "[-200.0, -300.0, -400.0]",
    ] {
        check(&[(&[4, 20], &format!("dense<{pattern}> : tensor<3xf32>"))], share);
    }
}

#[test]
fn reductions_in_stages_miss_no_element() {
    let shapes: [(&[usize], &str); 5] = [
        (&[1031, 131], "0"),
        (&[2, 67, 1000], "0, 1"),
        (&[140_001], "0"),
        (&[70, 1, 1999], "0, 2"),
        (&[3, 44_000], "0, 1"),
    ];
    for (shape, axes) in shapes {
        check(&[(shape, WHOLE)], &format!("%y = ReduceSum(%x0) {{axes = [{axes}]}}"));
    }
    check(&[(&[1031, 130], WITH_NAN)], "%y = ReduceMax(%x0) {axes = [0]}");
}

#[test]
fn bounds_that_are_nan_still_give_nan() {
    let clamp = "%raised = Max(%x0, %x1)
        %y = Min(%raised, %x2)";
    check(&[(&[1, 71], WHOLE), (&[13, 1], WITH_NAN), (&[13, 1], WHOLE)], clamp);
    check(&[(&[1, 71], WITH_NAN), (&[13, 1], WHOLE), (&[13, 1], WITH_NAN)], clamp);
}

#[test]
fn a_tiled_row_is_read_period_by_period() {
    let tiled = "%repeats = Constant() {value = dense<[1, 7]> : tensor<2xi64>}
        %tiled = Tile(%x0, %repeats)
        %product = Mul(%tiled, %x1)";
    for period in [4, 37] {
        let inputs = [(&[9, period][..], WHOLE), (&[9, 7 * period], WHOLE)];
        check(&inputs, &format!("{tiled}\n%y = Neg(%product)"));
        check(&inputs, &format!("{tiled}\n%y = ReduceSum(%product) {{axes = [1]}}"));
    }
}

#[test]
fn an_arm_that_no_row_changes_is_summed_once() {
    let either = "%integer = Constant() {value = dense<0> : tensor<i64>}
        %zero = Cast(%integer) {to = 1}
        %pick = Less(%x0, %zero)
        %product = Mul(%x1, %x2)
        %chosen = Where(%pick, %product, %x2)
        %y = ReduceSum(%chosen) {axes = [1]}";
    for rows in [5, 600] {
        check(&[(&[rows, 1], WHOLE), (&[rows, 67], WHOLE), (&[1, 67], WHOLE)], either);
    }
}

#[test]
fn the_products_of_a_sequence_are_batched() {
    let recurrence = r#"%y = "onnx.Scan"(%x0, %x1) ({
        ^bb0(%state: tensor<*xf32>, %step: tensor<*xf32>):
          %product = MatMul(%step, %x2)
          %next = Sub(%product, %state)
          "onnx.Yield"(%next) : (tensor<*xf32>) -> ()
        }) {num_scan_inputs = 1, scan_input_directions = [DIRECTION]}
        : (tensor<2x70xf32>, tensor<9x2x12xf32>) -> tensor<*xf32>"#;
    for direction in ["0", "1"] {
        check(
            &[(&[2, 70], WHOLE), (&[9, 2, 12], WHOLE), (&[12, 70], WHOLE)],
            &recurrence.replace("DIRECTION", direction),
        );
    }
}

#[test]
fn values_cross_the_chunks_of_long_regions() {
    let many = |from: &str, to: &str| {
        let step = |n: usize| format!("%{to}{} = MatMul(%{to}{n}, %x1)\n", n + 1);
        let sum = |n: usize| format!("%{to}_sum{} = Add(%{to}_sum{n}, %{to}{})\n", n + 1, 250 - n);
        let steps = String::from_iter((0..250).map(step).chain((0..250).map(sum)));
        format!(
            "%{to}0 = Neg(%{from})\n%{to}_sum0 = Abs(%{from})\n{steps}%{to} = Neg(%{to}_sum250)"
        )
    };
    let program = format!(
        r#"{}
        %least = ReduceMin(%x0) {{keepdims = 0}}
        %most = ReduceMax(%before) {{keepdims = 0}}
        %pick = Less(%least, %most)
        %arms:2 = "onnx.If"(%pick) ({{
          {}
          "onnx.Yield"(%inside, %before7) : (tensor<*xf32>, tensor<*xf32>) -> ()
        }}, {{
          "onnx.Yield"(%before, %before) : (tensor<*xf32>, tensor<*xf32>) -> ()
        }}) : (tensor<*xi1>) -> (tensor<*xf32>, tensor<*xf32>)
        %y = Sum(%arms#0, %arms#1, %before7)"#,
        many("x0", "before"),
        many("before", "inside"),
    );
    // The matrix moves each column on by one.
    let rotation = format!("dense<[0.0, 1.0, {}]> : tensor<25xf32>", ["0.0"; 23].join(", "));
    check(&[(&[2, 24], WHOLE), (&[24, 24], &rotation)], &program);
}

#[test]
fn each_column_may_have_a_zero_point() {
    for (element, to) in [("ui8", 2), ("i8", 3)] {
        let bytes = |name: &str, from: &str| {
            format!(
                r#"%{name} = "onnx.Cast"(%{from}) {{to = {to}}} : (tensor<*xf32>) -> tensor<*x{element}>"#
            )
        };
        let program = format!(
            r#"%a = Abs(%x0)
            %b = Identity(%x1)
            %c = ReduceMax(%x2) {{keepdims = 0}}
            %d = Identity(%x2)
            {}
            %sums = "onnx.MatMulInteger"(%left, %right, %zero, %zeros) : ({}) -> tensor<*xi32>
            %y = "onnx.Cast"(%sums) {{to = 1}} : (tensor<*xi32>) -> tensor<*xf32>"#,
            [bytes("left", "a"), bytes("right", "b"), bytes("zero", "c"), bytes("zeros", "d")]
                .join("\n"),
            vec![format!("tensor<*x{element}>"); 4].join(", "),
        );
        let spread = "dense<[0.0, 255.0, 127.0, -128.0, 3.0, 90.0, 200.0]> : tensor<7xf32>";
        check(&[(&[2, 9, 33], spread), (&[33, 20], spread), (&[20], spread)], &program);
    }
}

#[test]
fn channels_are_repeated_along_a_row() {
    for shape in [&[5, 47, 3][..], &[2, 2, 9, 7]] {
        check(&[(shape, WHOLE), (&shape[shape.len() - 1..], WHOLE)], "%y = Sub(%x0, %x1)");
    }
}

#[test]
fn a_routine_takes_the_sums_of_several_rows() {
    let program = "%power = Exp(%x0)
        %sum = ReduceSum(%power) {axes = [-1]}
        %y = Log(%sum)";
    check(&[(&[43, 37], WHOLE)], program);
}

#[test]
fn earlier_states_survive_the_reuse_of_their_memory() {
    // Each step emits its old state, and hands the second state on from the first.
    let recurrence = r#"%ends:3 = "onnx.Scan"(%x0, %x0, %x1) ({
        ^bb0(%state: tensor<*xf32>, %previous: tensor<*xf32>, %step: tensor<*xf32>):
          %next = Sub(%step, %previous)
          %both = Add(%state, %previous)
          "onnx.Yield"(%next, SECOND, %state) : (tensor<*xf32>, tensor<*xf32>, tensor<*xf32>) -> ()
        }) {num_scan_inputs = 1}
        : (tensor<5xf32>, tensor<5xf32>, tensor<9x5xf32>) -> (tensor<*xf32>, tensor<*xf32>, tensor<*xf32>)
        %y = Sum(%ends#0, %ends#1, %ends#2, %x0)"#;
    for second in ["%state", "%next", "%both"] {
        check(&[(&[5], WHOLE), (&[9, 5], WHOLE)], &recurrence.replace("SECOND", second));
    }
}

#[test]
fn reductions_of_one_row_share_a_loop() {
    let program = "%product = Mul(%x0, %x1)
        %dot = ReduceSum(%product) {axes = [AXIS]}
        %most = ReduceMax(%x0) {axes = [AXIS]}
        %sum = ReduceSum(%x1) {axes = [AXIS]}
        %scaled = Mul(%dot, %most)
        %y = Sub(%scaled, %sum)";
    for axis in ["0", "1"] {
        check(&[(&[19, 75], WHOLE), (&[19, 75], WITH_NAN)], &program.replace("AXIS", axis));
        check(&[(&[19, 75], WHOLE), (&[19, 75], WHOLE)], &program.replace("AXIS", axis));
    }
}

#[test]
fn a_switch_of_any_width_takes_its_arm() {
    let arm = |number: usize| {
        format!(
            "{{ %n{number} = core.constant {{value = dense<{number}.0> : tensor<f32>}} : tensor<f32>
                    core.yield %n{number} }}"
        )
    };
    for (arms, choice) in
        [2, 5, 6, 9].into_iter().flat_map(|arms| [-1, 0, 1, 4, 5, 8, 9].map(|it| (arms, it)))
    {
        let program = format!(
            "%choice = core.cast %x0 {{to = i64}} : tensor<i64>
            %chosen = core.switch %choice : tensor<f32> {}
            %y = \"onnx.Neg\"(%chosen) : (tensor<f32>) -> tensor<*xf32>",
            String::from_iter((0..arms).map(arm))
        );
        check(&[(&[], &format!("dense<{choice}.0> : tensor<1xf32>"))], &program);
    }
}
