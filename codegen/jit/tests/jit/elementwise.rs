//! Every elementwise op on every type that it takes, at every width and number of lanes, against
//! the interpreter.

use tenon_ir::{Dense, ElementType, Elementwise, Number, Op};

use super::*;

/// One less than a multiple of the most lanes, so that every narrower stage runs.
const COUNT: usize = 256 * 3 - 1;

fn edge_cases(element: ElementType) -> Vec<u64> {
    let floats = [
        0.0,
        -0.0,
        0.5,
        -1.5,
        2.5,
        255.9,
        -128.5,
        65520.0,
        6e-8,
        3e9,
        -1e19,
        f64::INFINITY,
        -f64::INFINITY,
        f64::NAN,
    ];
    let integers = [0, 1, -1, 2, 3, 7, 8, 31, 64, -128, (1 << 24) + 1, (1 << 60) + (1 << 36) + 1];
    let (least, most) = element.integer_range().unwrap_or_default();
    let numbers = floats
        .map(Number::Float)
        .into_iter()
        .chain(integers.into_iter().chain([least, most]).map(Number::Int));
    let mut bits: Vec<_> = numbers.map(|number| element.encode(number)).collect();
    bits.sort_unstable();
    bits.dedup();
    bits
}

/// Every pair of edge cases meets in operands 0 and 1, and random bits follow.
fn operand(element: ElementType, position: usize, count: usize) -> Dense {
    let edges = edge_cases(element);
    let mut dice = Dice(position as u64);
    let mut bytes = Vec::new();
    for index in (0..count).rev() {
        let bits = match position {
            0 | 1 if index < edges.len().pow(2) => {
                edges[index / edges.len().pow(position as u32) % edges.len()]
            }
            _ => dice.bits() >> (64 - element.bits()),
        };
        element.push_bits(&mut bytes, bits);
    }
    Dense::new(element, &[count as i64], bytes).unwrap()
}

fn without_zeros(divisor: &Dense) -> Dense {
    Dense::vector(
        divisor.element(),
        divisor.numbers().map(|n| if n == Number::Int(0) { Number::Int(1) } else { n }),
    )
}

/// Runs `op` in a vector loop, in which a splat operand is a constant.
fn check(op: &Op, attributes: &str, operands: &[Dense]) {
    let expected = tenon_interp::evaluate(op, operands).unwrap().remove(0);
    let count = expected.len();
    let to = expected.element();
    let mut arguments = Vec::new();
    let mut inputs = Vec::new();
    let mut body = String::new();
    for (at, operand) in operands.iter().enumerate() {
        let element = operand.element();
        if operand.is_splat() {
            let value = Dense::scalar(element, operand.get(0));
            body += &format!("%k{at} = core.constant {{value = {value}}} : tensor<{element}>\n");
            body += &format!("%x{at} = loop.splat %k{at} : vector<{element}>\n");
        } else {
            arguments.push(format!("%in{at}: memref<{count}x{element}>"));
            inputs.push(Tensor::from_bytes(element, &[count], operand.bytes()).unwrap().into());
            body += &format!("%x{at} = loop.load %in{at}, %i, 1 : vector<{element}>\n");
        }
    }
    let names: Vec<_> = (0..operands.len()).map(|at| format!("%x{at}")).collect();
    let body = format!(
        "%out = loop.alloc %c{count} : memref<{count}x{to}>
        loop.for %c0, %c{count} {{vector = true}} (%i: index) {{
          {body} %y = {} {} {attributes} : vector<{to}>
          loop.store %y, %out, %i, 1
          core.yield
        }}
        return %out : memref<{count}x{to}>",
        op.name(),
        names.join(", ")
    );
    let signature = format!("({}) -> memref<{count}x{to}>", arguments.join(", "));
    for compiled in compile_at_each_width(&signature, &body) {
        compare(op, operands, &run(&compiled, &inputs).unwrap()[0], &expected);
    }
}

fn compare(op: &Op, operands: &[Dense], result: &Value, expected: &Dense) {
    let to = expected.element();
    for index in 0..expected.len() {
        let bits = to.read_bits(result.as_tensor().unwrap().bytes(), index);
        let got = to.decode(bits).to_f64();
        let due = expected.get(index).to_f64();
        let agrees = bits == expected.bits(index)
            || match op {
                _ if !to.is_float() => false,
                _ if due.is_nan() => got.is_nan(),
                Op::Map(Elementwise::Min | Elementwise::Max) => got == due,
                Op::Map(function) if function.is_routine(to) => {
                    (got - due).abs() <= 1e-5 * due.abs() + 1e-37
                }
                _ => false,
            };
        let shown = || {
            operands
                .iter()
                .map(|operand| format!("{} {}", operand.element(), operand.get(index)))
                .collect::<Vec<_>>()
        };
        assert!(
            agrees,
            "{op:?} of {:?} at {index}: {got} ({bits:#x}), not {due} ({:#x})",
            shown(),
            expected.bits(index)
        );
    }
}

fn accepted() -> impl Iterator<Item = (Elementwise, ElementType)> {
    let pairs = Elementwise::ALL
        .iter()
        .flat_map(|&function| ElementType::NUMERIC.iter().map(move |&element| (function, element)));
    pairs.filter(|(function, element)| function.accepts(*element))
}

fn divides(function: Elementwise) -> bool {
    matches!(function, Elementwise::Div | Elementwise::Rem)
}

#[test]
fn functions_of_loaded_operands() {
    for (function, element) in accepted() {
        let mut operands: Vec<_> =
            (0..function.arity()).map(|position| operand(element, position, COUNT)).collect();
        if divides(function) {
            operands[1] = without_zeros(&operands[1]);
        }
        check(&Op::Map(function), "", &operands);
    }
}

#[test]
fn functions_with_a_constant() {
    use Elementwise::*;
    for (function, element) in
        accepted().filter(|(function, _)| matches!(function, Div | Rem | Min | Max | Shl | Shr))
    {
        let constants = match function {
            Div | Rem if element.is_integer() => {
                vec![Number::Int(-1), 2.into(), 7.into(), element.integer_range().unwrap().1.into()]
            }
            Shl | Shr => vec![3.into(), Number::Int(element.bits().into())],
            _ if element.is_float() => vec![0.5.into(), f64::NAN.into()],
            _ => vec![1.into()],
        };
        for constant in constants {
            let mut operands = [
                operand(element, 0, COUNT),
                Dense::splat(element, &[COUNT as i64], constant).unwrap(),
            ];
            check(&Op::Map(function), "", &operands);
            if function.is_commutative() && element.is_float() {
                operands.reverse();
                check(&Op::Map(function), "", &operands);
            }
        }
    }
}

#[test]
fn casts_between_all_types() {
    for &from in ElementType::NUMERIC {
        let operands = [operand(from, 0, COUNT)];
        for &to in ElementType::NUMERIC {
            check(&Op::Cast { to }, &format!("{{to = {to}}}"), &operands);
            if from.bits() == to.bits() {
                check(&Op::Bitcast { to }, &format!("{{to = {to}}}"), &operands);
            }
        }
    }
}

#[test]
fn every_half_and_every_tie_between_two_converts_exactly() {
    for half in [ElementType::F16, ElementType::BF16] {
        let bytes: Vec<_> = (0..=u16::MAX).flat_map(u16::to_le_bytes).collect();
        let halves = Dense::new(half, &[1 << 16], bytes).unwrap();
        let ties = halves
            .numbers()
            .zip(halves.numbers().skip(1))
            .map(|(a, b)| ((a.to_f64() + b.to_f64()) / 2.0) as f32);
        let singles = Dense::vector(
            ElementType::F32,
            ties.flat_map(|tie| [tie.next_down(), tie, tie.next_up()]),
        );
        check(&Op::Cast { to: half }, &format!("{{to = {half}}}"), &[singles]);
        check(&Op::Cast { to: ElementType::F32 }, "{to = f32}", &[halves]);
    }
}

#[test]
fn selects_of_every_type() {
    for &element in ElementType::NUMERIC {
        let condition = operand(ElementType::Bool, 2, COUNT);
        let zeros = Dense::splat(element, &[COUNT as i64], 0.into()).unwrap();
        let [a, b] = [0, 1].map(|position| operand(element, position, COUNT));
        for (if_true, if_false) in [(&a, &b), (&a, &zeros), (&zeros, &b)] {
            check(&Op::Select, "", &[condition.clone(), if_true.clone(), if_false.clone()]);
        }
    }
}

/// A wide region computes scalars too: integers in general registers, and floats in one lane.
#[test]
fn functions_of_scalars_inside_a_vector_loop() {
    const COUNT: usize = 200;
    let maps = accepted().filter(|&(function, element)| !divides(function) || element.is_float());
    let maps = maps.map(|(function, element)| (Op::Map(function), element, function.arity()));
    let types =
        ElementType::NUMERIC.iter().filter(|element| element.bits() >= 8 || element.bits() == 1);
    let casts =
        types.clone().flat_map(|&from| types.clone().map(move |&to| (Op::Cast { to }, from, 1)));
    for (op, element, arity) in maps.chain(casts) {
        let operands: Vec<_> = (0..arity).map(|at| operand(element, at, COUNT)).collect();
        let expected = tenon_interp::evaluate(&op, &operands).unwrap().remove(0);
        let to = expected.element();
        let attributes =
            if matches!(op, Op::Cast { .. }) { format!("{{to = {to}}}") } else { String::new() };
        let body = format!(
            "%out = loop.alloc %c{COUNT} : memref<{COUNT}x{to}>
            loop.for %once = 0 to 1 {{vector = true}} {{
              loop.for %i = 0 to {COUNT} {{
                %x0 = loop.load %in0, %i : tensor<{element}>
                %x1 = loop.load %in1, %i : tensor<{element}>
                %y = {} {} {attributes} : tensor<{to}>
                loop.store %y, %out, %i
              }}
            }}
            return %out : memref<{COUNT}x{to}>",
            op.name(),
            ["%x0", "%x1"][..arity].join(", ")
        );
        let buffer = format!("memref<{COUNT}x{element}>");
        let signature = format!("(%in0: {buffer}, %in1: {buffer}) -> memref<{COUNT}x{to}>");
        let inputs = [0, arity - 1]
            .map(|at| Tensor::from_bytes(element, &[COUNT], operands[at].bytes()).unwrap().into());
        for compiled in compile_at_each_width(&signature, &body) {
            compare(&op, &operands, &run(&compiled, &inputs).unwrap()[0], &expected);
        }
    }
}
