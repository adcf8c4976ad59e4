//! Counted loops, reductions, accesses and control flow.

use super::*;

#[test]
fn reductions_cover_every_length_and_keep_nan() {
    let compiled = compile(
        "(%x: memref<?xf32>, %wide: tensor<i1>) -> (tensor<f32>, tensor<f32>, index, tensor<i1>)",
        r#"%n = core.dim %x {axis = 0} : index
        %five = core.constant {value = dense<5.0> : tensor<f32>} : tensor<f32>
        %fives = loop.splat %five : vector<f32>
        %r:4 = loop.for %c0, %n, %wide {combine = ["add", "max", "add", "or"], vector = true} : tensor<f32>, tensor<f32>, index, tensor<i1> (%i: index) {
          %v = loop.load %x, %i, 1 : vector<f32>
          %square = core.mul %v, %v : vector<f32>
          %first = loop.splat %i : vector<i64>
          %lanes = loop.lanes : vector<i64>
          %position = core.add %first, %lanes : vector<i64>
          %large = core.lt %fives, %v : vector<i1>
          core.yield %square, %v, %position, %large
        }
        return %r#0, %r#1, %r#2, %r#3 : tensor<f32>, tensor<f32>, index, tensor<i1>"#,
    );
    for (count, wide) in (0..70).flat_map(|count| [(count, true), (count, false)]) {
        let mut x = samples(count);
        let expected = [
            scalar(x.iter().fold(0.0, |sum, v| sum + v * v)),
            scalar(x.iter().copied().fold(f32::NEG_INFINITY, f32::max)),
            scalar((0..count as i64).sum::<i64>()),
            scalar(x.iter().any(|&v| v > 5.0)),
        ];
        assert_eq!(
            run(&compiled, &[tensor(&[count], x.clone()), scalar(wide)]).unwrap(),
            expected,
            "{count}"
        );
        if count > 0 {
            x[count * 5 / 7] = f32::NAN;
            let results = run(&compiled, &[tensor(&[count], x), scalar(wide)]).unwrap();
            assert!(
                results[1].as_tensor().unwrap().as_slice::<f32>().unwrap()[0].is_nan(),
                "{count}"
            );
        }
    }
}

#[test]
fn extremes_find_their_value_or_a_nan_wherever_it_is() {
    let compiled = compile(
        "(%x: memref<39xf32>) -> (tensor<f32>, tensor<f32>)",
        r#"%r:2 = loop.for %c0, %c39 {combine = ["max", "min"], vector = true} : tensor<f32>, tensor<f32> (%i: index) {
          %v = loop.load %x, %i, 1 : vector<f32>
          %size = core.abs %v : vector<f32>
          core.yield %size, %v
        }
        return %r#0, %r#1 : tensor<f32>, tensor<f32>"#,
    );
    for place in 0..39 {
        let call = |odd| {
            run(
                &compiled,
                &[tensor(&[39], (0..39).map(|at| if at == place { odd } else { at as f32 }))],
            )
        };
        assert_eq!(call(-50.0).unwrap(), [scalar(50.0f32), scalar(-50.0f32)]);
        for result in call(-f32::NAN).unwrap() {
            assert!(result.as_tensor().unwrap().as_slice::<f32>().unwrap()[0].is_nan(), "{place}");
        }
    }
}

#[test]
fn a_loop_within_a_vector_loop_sums_vectors() {
    for (k, n) in [(1, 1), (8, 8), (4, 7), (19, 45), (67, 4), (0, 5)] {
        let compiled = compile(
            &format!("(%a: memref<{k}xf32>, %b: memref<{k}x{n}xf32>) -> memref<{n}xf32>"),
            &format!(
                r#"%out = loop.alloc %c{n} : memref<{n}xf32>
                loop.for %c0, %c{n} {{vector = true}} (%j: index) {{
                  %sum = loop.for %c0, %c{k} {{combine = ["add"]}} : vector<f32> (%k: index) {{
                    %left = loop.load %a, %k, %c0 : vector<f32>
                    %row = core.mul %k, %c{n} : index
                    %at = core.add %row, %j : index
                    %right = loop.load %b, %at, 1 : vector<f32>
                    %product = core.mul %left, %right : vector<f32>
                    core.yield %product
                  }}
                  loop.store %sum, %out, %j, 1
                  core.yield
                }}
                return %out : memref<{n}xf32>"#
            ),
        );
        let a = samples(k);
        let b = samples(k * n);
        let expected =
            tensor(&[n], (0..n).map(|j| (0..k).fold(0.0, |sum, at| sum + a[at] * b[at * n + j])));
        assert_eq!(
            run(&compiled, &[tensor(&[k], a.clone()), tensor(&[k, n], b.clone())]).unwrap(),
            [expected],
            "{k} {n}"
        );
    }
}

#[test]
fn lanes_are_gathered_and_strided() {
    let compiled = compile(
        "(%x: memref<?xf32>, %picks: memref<11xi64>, %stride: index) -> memref<22xf32>",
        "%out = loop.alloc %c22 : memref<22xf32>
        %odd = loop.advance %out, %c1 : memref<?xf32>
        loop.for %c0, %c11 {vector = true} (%i: index) {
          %positions = loop.load %picks, %i, 1 : vector<i64>
          %picked = loop.load %x, %positions : vector<f32>
          %first = core.mul %i, %stride : index
          %strided = loop.load %x, %first, %stride : vector<f32>
          %twice = core.mul %picked, %picked : vector<f32>
          %less = core.sub %strided, %twice : vector<f32>
          %at = core.mul %i, %c2 : index
          loop.store %picked, %out, %at, %c2
          loop.store %less, %odd, %at, %c2
          core.yield
        }
        return %out : memref<22xf32>",
    );
    let x = samples(40);
    let picks = (0..11).map(|i| i * 17 % 40).collect::<Vec<usize>>();
    let expected = tensor(
        &[22],
        picks.iter().enumerate().flat_map(|(i, &pick)| [x[pick], x[3 * i] - x[pick] * x[pick]]),
    );
    let inputs = [
        tensor(&[40], x.clone()),
        tensor(&[11], picks.iter().map(|&pick| pick as i64)),
        scalar(3i64),
    ];
    assert_eq!(run(&compiled, &inputs).unwrap(), [expected]);
}

#[test]
fn a_load_comes_before_a_later_store_to_its_place() {
    let compiled = compile(
        "(%x: memref<20xf32>) -> (memref<20xf32>, tensor<f32>)",
        r#"%own = loop.unique %x : memref<20xf32>
        %two = core.constant {value = dense<2.0> : tensor<f32>} : tensor<f32>
        %sum = loop.for %c0, %c20 {combine = ["add"], vector = true} : tensor<f32> (%i: index) {
          %old = loop.load %own, %i, 1 : vector<f32>
          %twos = loop.splat %two : vector<f32>
          %product = core.mul %old, %twos : vector<f32>
          loop.store %twos, %own, %i, 1
          core.yield %product
        }
        return %own, %sum : memref<20xf32>, tensor<f32>"#,
    );
    let inputs = [tensor(&[20], [3.0f32; 20])];
    assert_eq!(run(&compiled, &inputs).unwrap(), [tensor(&[20], [2.0f32; 20]), scalar(120.0f32)]);
    assert_eq!(inputs, [tensor(&[20], [3.0f32; 20])]);
}

#[test]
fn a_switch_in_a_while_takes_the_last_arm_out_of_range() {
    let compiled = compile(
        "(%choices: memref<?xi64>) -> index",
        "%n = core.dim %choices {axis = 0} : index
        %r:2 = core.while %c0, %c0 : index, index (%i: index, %sum: index) {
          %more = core.lt %i, %n : tensor<i1>
          core.yield %more
        } (%j: index, %total: index) {
          %choice = loop.load %choices, %j : index
          %amount = core.switch %choice : index { core.yield %c1 } { core.yield %c10 } { core.yield %c100 }
          %next = core.add %j, %c1 : index
          %more = core.add %total, %amount : index
          core.yield %next, %more
        }
        return %r#1 : index",
    );
    assert_eq!(
        run(&compiled, &[tensor(&[6], [0i64, 1, 1, 2, -1, 1 << 32])]).unwrap(),
        [scalar(321i64)]
    );
}

/// Before AVX, a comparison faults on a memory operand that is not aligned to a whole register.
#[test]
fn comparisons_read_floats_at_any_alignment() {
    fn check<T: Element + From<i8>>(element: &str) {
        let body = r#"%n = core.dim %x {axis = 0} : index
            %zero = core.constant dense<0.0> : tensor<T>
            %zeros = loop.splat %zero : vector<T>
            %one = core.constant dense<1.0> : tensor<T>
            %ones = loop.splat %one : vector<T>
            %y = loop.alloc %n : memref<?xT>
            loop.for %i = 0 to %n {vector = true} {
              %v = loop.load %x, %i, 1 : vector<T>
              %is_positive = core.lt %zeros, %v : vector<i1>
              %step = core.select %is_positive, %ones, %zeros : vector<T>
              loop.store %step, %y, %i, 1
            }
            return %y : memref<?xT>"#;
        let signature = format!("(%x: memref<?x{element}>) -> memref<?x{element}>");
        let compiled = compile(&signature, &body.replace('T', element));
        let values: Vec<_> = (-40..40).map(T::from).collect();
        let steps: Vec<_> = (-40..40).map(|value| T::from(i8::from(value > 0))).collect();
        for start in 0..4 {
            let shape = [values.len() - start];
            let x = Value::Tensor(Tensor::from_slice(&shape, &values[start..]).unwrap());
            let expected = Value::Tensor(Tensor::from_slice(&shape, &steps[start..]).unwrap());
            let results = run_with(&compiled, &[x], 1, &Controls::default()).unwrap();
            assert_eq!(results, [expected], "{element} from {start}");
        }
    }
    check::<f32>("f32");
    check::<f64>("f64");
}
