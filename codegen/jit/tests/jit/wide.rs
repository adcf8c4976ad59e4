//! What is particular to `loop.wide`: tails, gathers, spills, checks and polls, at each width.

use std::time::Duration;

use tenon_ir::{Dense, ElementType, Number};

use super::*;

const WITH_LANES: [ElementType; 8] = [
    ElementType::Bool,
    ElementType::U8,
    ElementType::I16,
    ElementType::F16,
    ElementType::I32,
    ElementType::F32,
    ElementType::I64,
    ElementType::F64,
];

fn numbers(element: ElementType, numbers: impl IntoIterator<Item = usize>) -> Value<'static> {
    let dense = Dense::vector(element, numbers.into_iter().map(Number::from));
    Value::from(Tensor::from_bytes(element, &[dense.len()], dense.bytes()).unwrap()).into_owned()
}

#[test]
fn a_tail_of_any_length_writes_only_its_own_elements() {
    const LENGTH: usize = 330;
    for element in WITH_LANES {
        let signature = "(%x: memref<?xT>, %y: memref<?xT>, %n: index) -> memref<?xT>";
        let body = "%own = loop.unique %y : memref<?xT>
            loop.for %i = 1 to END {vector = true} {
              %v = loop.load %x, %i, 1 : vector<T>
              loop.store %v, %own, %i, 1
            }
            return %own : memref<?xT>";
        let compile_to = |end: &str| {
            let typed = |text: &str| text.replace('T', element.name());
            compile_at_each_width(&typed(signature), &typed(&body.replace("END", end)))
        };
        let check = |compiled: &[Compiled], end: usize| {
            let x = numbers(element, (0..end).map(|at| 1 + at % 100));
            let inputs = [x, numbers(element, [0; LENGTH]), scalar(end as i64)];
            let copied =
                (0..LENGTH).map(|at| if (1..end).contains(&at) { 1 + at % 100 } else { 0 });
            assert_each(compiled, &inputs, &[numbers(element, copied)]);
        };
        let for_any_end = compile_to("%n");
        for end in 0..LENGTH {
            check(&for_any_end, end);
        }
        for end in [3, 4, 8, 14, 24, 100, 320] {
            check(&compile_to(&end.to_string()), end);
        }
    }
}

#[test]
fn a_cast_that_is_stored_in_halves_writes_only_its_own_elements() {
    const LENGTH: usize = 100;
    let compiled = compile_at_each_width(
        "(%x: memref<?xi32>, %y: memref<?xi64>) -> memref<?xi64>",
        "%n = core.dim %x {axis = 0} : index
        %own = loop.unique %y : memref<?xi64>
        loop.for %i = 0 to %n {vector = true} {
          %v = loop.load %x, %i, 1 : vector<i32>
          %wide = core.cast %v {to = i64} : vector<i64>
          loop.store %wide, %own, %i, 1
        }
        return %own : memref<?xi64>",
    );
    for end in 0..LENGTH {
        let inputs = [numbers(ElementType::I32, 1..=end), numbers(ElementType::I64, [0; LENGTH])];
        let copied = (1..=LENGTH).map(|number| if number <= end { number } else { 0 });
        assert_each(&compiled, &inputs, &[numbers(ElementType::I64, copied)]);
    }
}

#[test]
fn every_reduction_of_every_type_leaves_out_the_lanes_past_the_end() {
    use tenon_ir::{Elementwise, Op};

    for &element in ElementType::NUMERIC {
        for &function in Elementwise::ALL.iter().filter(|function| function.reduces(element)) {
            let body = format!(
                r#"%n = core.dim %x {{axis = 0}} : index
                %r = loop.for %i = 0 to %n {{combine = ["{}"], vector = true}} : tensor<{element}> {{
                  %v = loop.load %x, %i, 1 : vector<{element}>
                  core.yield %v
                }}
                return %r : tensor<{element}>"#,
                function.mnemonic()
            );
            let compiled = compile_at_each_width(
                &format!("(%x: memref<?x{element}>) -> tensor<{element}>"),
                &body,
            );
            for count in [0, 1, 3, 21, 67, 333] {
                // Mostly ones, so that a product is exact in any order.
                let terms = (0..count).map(|at| if at % 37 == 2 { 2 + at % 2 } else { 1 });
                let x = Dense::vector(element, terms.clone().map(Number::from));
                let reduce = Op::Reduce { combine: function, axes: [0].into_iter().collect() };
                let due = tenon_interp::evaluate(&reduce, &[x]).unwrap().remove(0);
                let due = Tensor::from_bytes(element, &[], due.bytes()).unwrap().into();
                assert_each(&compiled, &[numbers(element, terms)], &[due]);
            }
        }
    }
}

#[test]
fn elements_of_every_size_are_gathered_and_strided() {
    for element in WITH_LANES {
        let typed = |text: &str| text.replace('T', element.name());
        let compiled = compile_at_each_width(
            &typed(
                "(%x: memref<?xT>, %picks: memref<?xi64>, %stride: index) -> (memref<?xT>, memref<?xT>)",
            ),
            &typed(
                "%n = core.dim %picks {axis = 0} : index
                %picked = loop.alloc %n : memref<?xT>
                %reversed = loop.alloc %n : memref<?xT>
                %back = core.neg %c1 : index
                %last = core.sub %n, %c1 : index
                loop.for %i = 0 to %n {vector = true} {
                  %positions = loop.load %picks, %i, 1 : vector<i64>
                  %v = loop.load %x, %positions : vector<T>
                  loop.store %v, %picked, %i, 1
                }
                loop.for %i = 0 to %n {vector = true} {
                  %from = core.mul %i, %stride : index
                  %v = loop.load %x, %from, %stride : vector<T>
                  %to = core.sub %last, %i : index
                  loop.store %v, %reversed, %to, %back
                }
                return %picked, %reversed : memref<?xT>, memref<?xT>",
            ),
        );
        let at = |position: usize| position * 7 % 11;
        for count in (0..20).chain([85]) {
            let picks = (0..count).map(|i| i * 17 % 300);
            let inputs = [
                numbers(element, (0..300).map(at)),
                numbers(ElementType::I64, picks.clone()),
                scalar(3i64),
            ];
            let reversed = (0..count).rev().map(|i| at(3 * i));
            assert_each(
                &compiled,
                &inputs,
                &[numbers(element, picks.map(at)), numbers(element, reversed)],
            );
        }
    }
}

#[test]
fn a_gather_extends_narrow_positions_by_their_sign() {
    use ElementType::{I8, I16, I32, U8, U16, U32};

    for element in [I8, U8, I16, U16, I32, U32] {
        let compiled = compile_at_each_width(
            &format!("(%x: memref<?xi32>, %picks: memref<?x{element}>) -> memref<?xi32>"),
            &format!(
                "%n = core.dim %picks {{axis = 0}} : index
                %picked = loop.alloc %n : memref<?xi32>
                %middle = loop.advance %x, 128 : memref<?xi32>
                loop.for %i = 0 to %n {{vector = true}} {{
                  %narrow = loop.load %picks, %i, 1 : vector<{element}>
                  %positions = core.cast %narrow {{to = i64}} : vector<i64>
                  %v = loop.load %middle, %positions : vector<i32>
                  loop.store %v, %picked, %i, 1
                }}
                return %picked : memref<?xi32>"
            ),
        );
        let least = if element.is_signed() { -128 } else { 0 };
        for count in (0..20).chain([85]) {
            let picks = (0..count).map(|i: i64| least + i * 37 % 256);
            let narrow =
                picks.clone().flat_map(|pick| pick.to_le_bytes().into_iter().take(element.size()));
            let narrow: Vec<_> = narrow.collect();
            let narrow =
                Tensor::from_bytes(element, &[count as usize], &narrow).unwrap().into_owned();
            let inputs = [numbers(I32, 0..384), narrow.into()];
            assert_each(
                &compiled,
                &inputs,
                &[numbers(I32, picks.map(|pick| (128 + pick) as usize))],
            );
        }
    }
}

#[test]
fn a_table_of_bytes_gives_each_of_its_entries() {
    use ElementType::{F32, U8};

    let entry = |position: usize| (position * 167 + 13) % 256;
    // Floats leave a quarter of each register to the bytes, so that several vectors are joined.
    for element in [U8, F32] {
        let compiled = compile_at_each_width(
            &format!("(%table: memref<256xui8>, %x: memref<?x{element}>) -> memref<?x{element}>"),
            &format!(
                "%n = core.dim %x {{axis = 0}} : index
                %y = loop.alloc %n : memref<?x{element}>
                loop.for %i = 0 to %n {{vector = true}} {{
                  %v = loop.load %x, %i, 1 : vector<{element}>
                  %bytes = core.cast %v {{to = ui8}} : vector<ui8>
                  %positions = core.cast %bytes {{to = i64}} : vector<i64>
                  %found = loop.load %table, %positions : vector<ui8>
                  %w = core.cast %found {{to = {element}}} : vector<{element}>
                  loop.store %w, %y, %i, 1
                }}
                return %y : memref<?x{element}>"
            ),
        );
        for count in [0, 1, 15, 16, 33, 127, 511] {
            let picks = (0..count).map(|i| i * 37 % 256);
            let inputs = [numbers(U8, (0..256).map(entry)), numbers(element, picks.clone())];
            assert_each(&compiled, &inputs, &[numbers(element, picks.map(entry))]);
        }
    }
}

#[test]
fn lanes_a_few_elements_apart_are_permuted() {
    const COUNT: usize = 87;
    for element in WITH_LANES {
        for stride in [-3_i64, -1, 2, 3, 5, 8] {
            let first = if stride < 0 { (COUNT as i64 - 1) * -stride } else { 0 };
            let len = (COUNT - 1) * stride.unsigned_abs() as usize + 1;
            // The cast keeps the lanes of small elements within 16 bytes.
            let body = format!(
                "%stride = core.constant dense<{stride}> : index
                %own = loop.unique %y : memref<?x{element}>
                loop.for %i = 0 to {COUNT} {{vector = true}} {{
                  %step = core.mul %i, %stride : index
                  %at = core.add %step, %c{first} : index
                  %v = loop.load %x, %at, %stride : vector<{element}>
                  %wide = core.cast %v {{to = f32}} : vector<f32>
                  loop.store %v, %own, %at, %stride
                }}
                return %own : memref<?x{element}>"
            );
            let buffer = format!("memref<?x{element}>");
            let compiled =
                compile_at_each_width(&format!("(%x: {buffer}, %y: {buffer}) -> {buffer}"), &body);
            let at = |position: usize| position * 7 % 11;
            let copied = (0..len)
                .map(|position| if position as i64 % stride == 0 { at(position) } else { 1 });
            let inputs = [numbers(element, (0..len).map(at)), numbers(element, vec![1; len])];
            assert_each(&compiled, &inputs, &[numbers(element, copied)]);
        }
    }
}

#[test]
fn jammed_rows_each_find_their_own_maximum_or_nan() {
    for width in [4, 13, 24, 50] {
        let compiled = compile_at_each_width(
            &format!("(%x: memref<?x{width}xf32>) -> memref<?xf32>"),
            &format!(
                r#"%rows = core.dim %x {{axis = 0}} : index
                %out = loop.alloc %rows : memref<?xf32>
                loop.for %row = 0 to %rows {{
                  %start = core.mul %row, %c{width} : index
                  %line = loop.advance %x, %start : memref<?xf32>
                  %most = loop.for %i = 0 to {width} {{combine = ["max"], vector = true}} : tensor<f32> {{
                    %v = loop.load %line, %i, 1 : vector<f32>
                    core.yield %v
                  }}
                  loop.store %most, %out, %row
                }}
                return %out : memref<?xf32>"#
            ),
        );
        // Each row has its maximum in another place, and every third a NaN there.
        let rows = 3 * width + 1;
        let most = |row: usize| if row % 3 == 1 { f32::NAN } else { row as f32 };
        let element =
            |at: usize| if at % width == at / width / 3 % width { most(at / width) } else { -1.0 };
        let x = tensor(&[rows, width], (0..rows * width).map(element));
        for compiled in &compiled {
            let results = run(compiled, std::slice::from_ref(&x)).unwrap();
            for (row, &got) in
                results[0].as_tensor().unwrap().as_slice::<f32>().unwrap().iter().enumerate()
            {
                assert!(
                    got == most(row) || got.is_nan() && most(row).is_nan(),
                    "{width} {row} {got}"
                );
            }
        }
    }
}

/// A gather passes its positions through memory, which rows that are jammed must not share.
#[test]
fn jammed_rows_each_gather_by_their_own_positions() {
    const ROWS: usize = 11;
    const TABLE: usize = 97;
    for width in [4, 8, 13] {
        let compiled = compile_at_each_width(
            &format!("(%table: memref<?xi32>, %at: memref<?x{width}xi64>) -> memref<?xi32>"),
            &format!(
                r#"%rows = core.dim %at {{axis = 0}} : index
                %out = loop.alloc %rows : memref<?xi32>
                loop.for %row = 0 to %rows {{
                  %start = core.mul %row, %c{width} : index
                  %line = loop.advance %at, %start : memref<?xi64>
                  %sum = loop.for %i = 0 to {width} {{combine = ["add"], vector = true}} : tensor<i32> {{
                    %positions = loop.load %line, %i, 1 : vector<i64>
                    %v = loop.load %table, %positions : vector<i32>
                    core.yield %v
                  }}
                  loop.store %sum, %out, %row
                }}
                return %out : memref<?xi32>"#
            ),
        );
        let position = |at: usize| at * at % TABLE;
        let positions = (0..ROWS * width).map(|at| position(at) as i64);
        let inputs = [numbers(ElementType::I32, 0..TABLE), tensor(&[ROWS, width], positions)];
        let sums = (0..ROWS).map(|row| (row * width..(row + 1) * width).map(position).sum());
        assert_each(&compiled, &inputs, &[numbers(ElementType::I32, sums)]);
    }
}

/// All of its vectors, masks and addresses are live at once, and a poll saves them.
#[test]
fn more_values_than_registers_are_spilled_and_outlive_a_poll() {
    const LIVE: usize = 40;
    const ROWS: usize = 3000;
    let mut loads = String::new();
    let mut sums = String::from("%s0 = loop.splat %zero : vector<f32>\n");
    for k in 0..LIVE {
        let next = k + 1;
        loads += &format!(
            "%o{k} = core.mul %step, %c{k} : index
            %p{k} = core.add %o{k}, %i : index
            %v{k} = loop.load %x, %p{k}, 1 : vector<f32>
            %m{k} = core.lt %bound, %v{k} : vector<i1>\n"
        );
        sums += &format!(
            "%t{k} = core.add %s{k}, %v{k} : vector<f32>
            %s{next} = core.select %m{k}, %t{k}, %s{k} : vector<f32>\n"
        );
    }
    let compiled = compile_at_each_width(
        "(%x: memref<?xf32>, %step: index, %rows: index, %least: tensor<f32>) -> memref<?xf32>",
        &format!(
            r#"%out = loop.alloc %step : memref<?xf32>
            %zero = core.constant dense<0.0> : tensor<f32>
            loop.for %i = 0 to %step {{vector = true}} {{
              %bound = loop.splat %least : vector<f32>
              {loads}
              %idle = loop.for %row = 0 to %rows {{combine = ["max"]}} : vector<f32> {{
                %inner = loop.for %once = 0 to %step {{combine = ["max"]}} : vector<f32> {{ core.yield %bound }}
                core.yield %inner
              }}
              {sums}
              %y = core.add %s{LIVE}, %idle : vector<f32>
              loop.store %y, %out, %i, 1
            }}
            return %out : memref<?xf32>"#
        ),
    );
    const STEP: usize = 37;
    let x = samples(LIVE * STEP);
    let above_one = |i: usize| (0..LIVE).map(|k| x[k * STEP + i]).filter(|&v| v > 1.0).sum::<f32>();
    let expected = [tensor(&[STEP], (0..STEP).map(|i| above_one(i) + 1.0))];
    let inputs =
        [tensor(&[x.len()], x.clone()), scalar(STEP as i64), scalar(ROWS as i64), scalar(1.0f32)];
    // Only a run that can be stopped ever calls the runtime from a poll.
    let controls = Controls::new().timeout(Duration::from_secs(3600));
    for compiled in &compiled {
        assert_eq!(run_with(compiled, &inputs, 1, &controls).unwrap(), expected);
    }
}

#[test]
fn a_nest_fails_its_checks_and_stops_at_the_deadline() {
    let compiled = compile_at_each_width(
        "(%x: memref<?xf32>, %rows: index, %limit: tensor<i32>) -> tensor<f32>",
        r#"%n = core.dim %x {axis = 0} : index
        %all = loop.for %row = 0 to %rows {combine = ["max"]} : tensor<f32> {
          %sum = loop.for %i = 0 to %n {combine = ["add"], vector = true} : tensor<f32> {
            %v = loop.load %x, %i, 1 : vector<f32>
            core.yield %v
          }
          %whole = core.cast %sum {to = i32} : tensor<i32>
          %fits = core.le %whole, %limit : tensor<i1>
          core.check %fits, %sum, %limit {message = "{} is over {}"} loc("sum")
          core.yield %sum
        }
        return %all : tensor<f32>"#,
    );
    for compiled in &compiled {
        let call = |rows: i64, limit: i32, controls: Controls| {
            run_with(
                compiled,
                &[tensor(&[5], [0.5f32; 5]), scalar(rows), scalar(limit)],
                1,
                &controls,
            )
        };
        assert_eq!(call(3, 2, Controls::new()).unwrap(), [scalar(2.5f32)]);
        let error = call(3, -7, Controls::new()).unwrap_err();
        assert_eq!(error.to_string(), r#"node "sum": 2.5 is over -7"#);
        let soon = Controls::new().timeout(Duration::from_millis(5));
        assert_eq!(call(i64::MAX, 2, soon), Err(RunError::Deadline));
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn both_widths_are_emitted_on_any_host_and_only_for_a_target_that_has_them() {
    let signature = "(%x: memref<?xf32>)";
    let body = "%n = core.dim %x {axis = 0} : index
        loop.for %i = 0 to %n {vector = true} {
          %v = loop.load %x, %i, 1 : vector<f32>
          %y = core.exp %v : vector<f32>
          loop.store %y, %x, %i, 1
        }
        return";
    for (isa, register, below) in [(Isa::Avx2, "ymm", Isa::Sse2), (Isa::Avx512, "zmm", Isa::Avx2)] {
        let module = scheduled_for(isa, signature, body);
        let emit_for = |isa| {
            let options = Options::default().with_listing(true);
            tenon_jit::emit(&module, module.func("main").unwrap(), &Target::typical(isa), &options)
        };
        let instructions = disassembly::check(&emit_for(isa).unwrap().0, isa);
        assert!(instructions.iter().any(|it| it.starts_with("vfmadd") && it.contains(register)));
        let refusal = emit_for(below).unwrap_err().to_string();
        assert!(
            refusal.contains(&format!("it needs {isa}, and the target is {below}")),
            "{refusal}"
        );
    }
}
