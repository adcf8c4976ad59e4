//! Every elementwise op and cast on every pair of edge cases, against the interpreter.

use tenon_ir::ElementType::{self, *};
use tenon_ir::{Elementwise, Number};

use super::*;

fn types() -> impl Iterator<Item = ElementType> {
    ElementType::NUMERIC.iter().copied()
}

fn edge_cases(element: ElementType) -> Vec<u64> {
    let infinity = f64::INFINITY;
    let floats = [
        0.0, -0.0, 1e-9, 0.5, -1.5, 2.5, 255.9, -128.5, 65520.0, 3e9, -1e19, 1e300, infinity,
        -infinity,
    ];
    // Just above a tie of `f16` and of `bf16`, which `f32` would round to the tie itself.
    let above_ties = [1.0 + 0.5f64.powi(11) + 1e-12, 1.0 + 0.5f64.powi(8) + 1e-12, f64::NAN];
    let integers =
        [1, -1, 2, -3, 7, 8, 31, 64, (1 << 24) + (1 << 16) + 1, (1 << 60) + (1 << 36) + 1];
    let (least, most) = element.integer_range().unwrap_or_default();
    let floats = floats.into_iter().chain(above_ties).map(Number::Float);
    let numbers = floats.chain(integers.into_iter().chain([least, most]).map(Number::Int));
    Vec::from_iter(std::collections::BTreeSet::from_iter(
        numbers.map(|number| element.encode(number)),
    ))
}

fn tensor(element: ElementType, bits: impl Iterator<Item = u64>) -> Tensor<'static> {
    let mut bytes = Vec::new();
    bits.for_each(|bits| element.push_bits(&mut bytes, bits));
    Tensor::from_owner(element, &[bytes.len() / element.size()], bytes).unwrap()
}

/// Each op is its text, the type of its result, and the relative error that it may have.
fn compare(inputs: &[Tensor], ops: &[(String, ElementType, f64)]) {
    let ty = format!("tensor<?x{}>", inputs[0].element_type());
    let outputs = Vec::from_iter(ops.iter().map(|(_, to, _)| format!("tensor<?x{to}>")));
    let lines = ops
        .iter()
        .zip(&outputs)
        .enumerate()
        .map(|(number, (op, ty))| format!("%y{number} = {} : {ty}\n", op.0));
    let outputs = Vec::from_iter(outputs.iter().map(String::as_str));
    let programs = Program::pair(&vec![&*ty; inputs.len()], &outputs, &String::from_iter(lines));
    let [found, expected] = programs.map(|program| program.run(inputs).unwrap());
    for (((op, to, error), found), expected) in ops.iter().zip(found).zip(expected) {
        for index in 0..inputs[0].len() {
            let at =
                |x: &Tensor| x.element_type().decode(x.element_type().read_bits(x.bytes(), index));
            let a = at(&found).to_f64();
            let b = at(&expected).to_f64();
            let is_same =
                to.read_bits(found.bytes(), index) == to.read_bits(expected.bytes(), index);
            let is_close = a.is_nan() && b.is_nan()
                || b.is_finite() && *error > 0.0 && (a - b).abs() <= error * b.abs();
            let operands = Vec::from_iter(inputs.iter().map(at));
            assert!(
                is_same || to.is_float() && is_close,
                "{op} of {ty} {operands:?} is {a}, not {b}"
            );
        }
    }
}

#[test]
fn functions() {
    use Elementwise::{Div, Max, Min, Rem};
    for element in types().filter(|element| element.compute_type() == *element) {
        let edges = edge_cases(element);
        let firsts = || edges.iter().flat_map(|&bits| std::iter::repeat_n(bits, edges.len()));
        let seconds = || edges.iter().copied().cycle().take(edges.len().pow(2));
        let divisors = seconds().map(|bits| if element.is_float() { bits } else { bits.max(1) });
        let op = |&function: &Elementwise| {
            let operands = match function {
                Div | Rem => "%x0, %x2",
                _ => ["%x0", "%x0, %x1"][function.arity() - 1],
            };
            let is_open = function.is_routine(element) || matches!(function, Min | Max);
            let error = if element == F64 { 1e-12 } else { 1e-6 };
            let result = if function.is_comparison() { Bool } else { element };
            (
                format!("core.{} {operands}", function.mnemonic()),
                result,
                if is_open { error } else { 0.0 },
            )
        };
        let ops = Vec::from_iter(
            Elementwise::ALL.iter().filter(|function| function.accepts(element)).map(op),
        );
        compare(
            &[tensor(element, firsts()), tensor(element, seconds()), tensor(element, divisors)],
            &ops,
        );
    }
}

#[test]
fn casts() {
    for from in types() {
        let op = |name: &str, to: ElementType| (format!("core.{name} %x0 {{to = {to}}}"), to, 0.0);
        let bitcasts = types().filter(|to| to.bits() == from.bits()).map(|to| op("bitcast", to));
        let ops = Vec::from_iter(types().map(|to| op("cast", to)).chain(bitcasts));
        compare(&[tensor(from, edge_cases(from).into_iter())], &ops);
    }
}

#[test]
fn every_narrow_float_and_every_tie_between_two() {
    for to in types().filter(|element| element.is_float() && element.size() == 1) {
        let values = Vec::from_iter((0..=255).map(|bits| to.decode(bits).to_f64()));
        let ties = values.windows(2).flat_map(|pair| [pair[0], pair[0].midpoint(pair[1])]);
        let x = vector(ties.flat_map(|tie| [tie.next_down(), tie, tie.next_up()]));
        compare(&[x], &[(format!("core.cast %x0 {{to = {to}}}"), to, 0.0)]);
    }
}

#[test]
fn sorting_is_stable_and_puts_nan_last() {
    let body = "%y0 = core.argsort %x0 : tensor<?xi64>
        %y1 = core.argsort %x0 {descending = true} : tensor<?xi64>";
    let programs = Program::pair(&["tensor<?xf32>"], &["tensor<?xi64>"; 2], body);
    let keys = [2.0, f32::NAN, 0.0, -0.0, -1.0, f32::INFINITY, 2.0];
    for length in 0..40 {
        let x = [vector((0..length).map(|index| keys[index * index % 11 % 7]))];
        let [found, expected] = programs.each_ref().map(|program| program.run(&x).unwrap());
        assert_eq!(found[0].as_slice::<i64>(), expected[0].as_slice::<i64>());
        assert_eq!(found[1].as_slice::<i64>(), expected[1].as_slice::<i64>());
    }
}
