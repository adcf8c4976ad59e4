//! References, frames, and the values that enter and leave a function.

use tenon_ir::{Dense, ElementType, LibraryOp, Op};

use super::*;

fn address(value: &Value) -> usize {
    value.as_tensor().unwrap().bytes().as_ptr().addr()
}

#[test]
fn a_result_may_be_an_input_a_constant_a_slot_a_view_or_repeated() {
    let types = "memref<100xf32>, memref<2xf32>, memref<100xf32>, memref<100xf32>, memref<100xf32>, memref<60xf32>";
    let compiled = compile(
        &format!("(%x: memref<100xf32>) -> ({types})"),
        &format!(
            "%k = core.constant {{value = dense<[1.0, 2.0]> : tensor<2xf32>}} : memref<2xf32>
            loop.frame {{bytes = 464}}
            %slot = loop.slot {{offset = 64}} : memref<100xf32>
            loop.copy %slot, %x, %c100
            %own = loop.unique %slot : memref<100xf32>
            %part = kernel.view %own, %c40, %c60 : memref<60xf32>
            loop.retain %own
            loop.retain %part
            return %x, %k, %slot, %own, %own, %part : {types}"
        ),
    );
    let x = tensor(&[100], samples(100));
    let results = run(&compiled, std::slice::from_ref(&x)).unwrap();
    drop(compiled);
    let part = tensor(&[60], samples(100).split_off(40));
    assert_eq!(results, [x.clone(), tensor(&[2], [1.0f32, 2.0]), x.clone(), x.clone(), x, part]);
    assert_ne!(address(&results[3]), address(&results[4]));
}

#[test]
fn a_dropped_result_is_the_memory_of_the_next() {
    let compiled = compile(
        "(%x: memref<20000xf32>) -> memref<20000xf32>",
        "loop.frame {bytes = 80000}
        %large = loop.slot {offset = 0} : memref<20000xf32>
        loop.copy %large, %x, %c20000
        %first = loop.unique %large : memref<20000xf32>
        %same = loop.unique %first : memref<20000xf32>
        return %same : memref<20000xf32>",
    );
    let inputs = [tensor(&[20000], samples(20000))];
    let addresses: std::collections::BTreeSet<_> =
        (0..8).map(|_| address(&run(&compiled, &inputs).unwrap()[0])).collect();
    assert!(addresses.len() <= 2, "{addresses:?}");
    let kept = run(&compiled, &inputs).unwrap();
    let next = run(&compiled, &inputs).unwrap();
    assert_ne!(address(&kept[0]), address(&next[0]));
    assert_eq!(kept, inputs);
}

#[test]
fn values_of_every_kind_pass_through_a_dispatch() {
    let types = "!core.optional<tensor<?xf32>>, !core.list<tensor<?xf32>>, tensor<*xf32>, memref<?xf32>, tensor<i8>";
    let keys = ["rank"; 5];
    let tensors = types.replace("memref", "tensor");
    let compiled = compile(
        &format!(
            "(%s: tensor<i8>, %x: memref<?xf32>, %list: !core.list<tensor<?xf32>>) -> ({types})"
        ),
        &format!(
            "%boxed = core.widen %x {{to = tensor<*xf32>}} : tensor<*xf32>
            %some = core.optional_some %x : !core.optional<tensor<?xf32>>
            loop.retain %x
            %r:5 = core.dispatch %s, %x, %boxed, %list, %some {{keys = {keys:?}, body_results = [{tensors}]}} : {types}
              (%s: tensor<i8>, %x: tensor<?xf32>, %boxed: tensor<*xf32>, %list: !core.list<tensor<?xf32>>, %some: !core.optional<tensor<?xf32>>) {{
              return %some, %list, %boxed, %x, %s : {tensors}
            }}
            return %r#0, %r#1, %r#2, %r#3, %r#4 : {types}"
        ),
    );
    let x = tensor(&[50], samples(50));
    let list = Value::List(
        [2, 70].map(|len| Tensor::from_vec(&[len], samples(len)).unwrap()).into_iter().collect(),
    );
    let results = run(&compiled, &[scalar(-5i8), x.clone(), list.clone()]).unwrap();
    assert_eq!(
        results,
        [Value::Optional(Some(x.clone().into())), list, x.clone(), x, scalar(-5i8)]
    );
}

#[test]
fn an_optional_gives_its_value_or_fails() {
    let compiled = compile(
        "(%o: !core.optional<tensor<f32>>) -> (tensor<i1>, tensor<f32>)",
        "%has = core.optional_is_some %o : tensor<i1>
        %x = core.optional_get %o : tensor<f32>
        loop.release %o
        return %has, %x : tensor<i1>, tensor<f32>",
    );
    assert_eq!(
        run(&compiled, &[Value::Optional(Some(scalar(2.5f32).into()))]).unwrap(),
        [scalar(true), scalar(2.5f32)]
    );
    assert_eq!(
        run(&compiled, &[Value::Optional(None)]).unwrap_err().to_string(),
        "the optional holds no value"
    );
}

#[test]
fn the_first_positions_of_long_rows_are_those_of_the_interpreter() {
    const LEN: usize = 1500;
    let specials = [f64::NAN, 0.0, -0.0, f64::INFINITY, f64::NEG_INFINITY];
    let mut dice = Dice(3);
    // Rows that are shuffled with ties, that rise, that fall, and that are all special.
    let mut values = Vec::from_iter((0..LEN).map(|_| (dice.bits() % 200) as f64 - 100.0));
    values.extend((0..LEN).chain((0..LEN).rev()).map(|at| (at / 15) as f64));
    values.extend((0..LEN).map(|_| specials[dice.bits() as usize % specials.len()]));
    values[LEN - 3] = f64::NAN;

    for element in [ElementType::F32, ElementType::F64, ElementType::I32] {
        let x = Dense::vector(element, values.iter().copied()).reshaped(&[4, LEN as i64]).unwrap();
        for (descending, count) in [(true, 1), (false, 7), (true, 40), (false, 375), (true, 376)] {
            let result = format!("memref<4x{count}xi64>");
            let body = format!(
                "%y = loop.alloc 4, {count} : {result}
                kernel.call argsort into(%y) x(%x) {{descending = {descending}}}
                return %y : {result}"
            );
            let compiled = compile(&format!("(%x: memref<4x?x{element}>) -> {result}"), &body);
            let input = Tensor::from_bytes(element, &[4, LEN], x.bytes()).unwrap();
            let results = run(&compiled, &[input.into()]).unwrap();
            let op = Op::Library(LibraryOp::Argsort { descending });
            let operands = [x.clone(), Dense::scalar(ElementType::I64, count)];
            let expected = tenon_interp::evaluate(&op, &operands).unwrap();
            let found = results[0].as_tensor().unwrap().bytes();
            assert_eq!(found, expected[0].bytes(), "{count} of {op:?} of {element}");
        }
    }
}

#[test]
fn positions_are_those_of_the_interpreter() {
    let check = |op: Op, body: &str, x: Dense, result: &str| {
        let signature = format!("(%x: memref<3x2x?x{}>) -> {result}", x.element());
        let compiled = compile(&signature, &format!("{body}\nreturn %y : {result}"));
        let input = Tensor::from_bytes(x.element(), &[3, 2, 10], x.bytes()).unwrap();
        let results = run(&compiled, &[input.into()]).unwrap();
        let expected = tenon_interp::evaluate(&op, &[x.reshaped(&[3, 2, 10]).unwrap()]).unwrap();
        let found = results[0].as_tensor().unwrap().bytes();
        assert_eq!(found, expected[0].bytes(), "{op:?} of {}", x.element());
    };
    let values = || {
        (0..60).map(|at| {
            [-2.5, f64::NAN, 0.0, 300.0, -0.0, -f64::NAN, 1.0, f64::INFINITY, -7.0]
                [at * at % 11 % 9]
        })
    };
    for &element in
        ElementType::NUMERIC.iter().filter(|element| element.compute_type() == **element)
    {
        for descending in [false, true] {
            let body = format!(
                "%len = core.dim %x {{axis = 2}} : index
                %y = loop.alloc 3, 2, %len : memref<3x2x?xi64>
                kernel.call argsort into(%y) x(%x) {{descending = {descending}}}"
            );
            let op = Op::Library(LibraryOp::Argsort { descending });
            check(op, &body, Dense::vector(element, values()), "memref<3x2x?xi64>");
        }
    }
    let mask = Dense::vector(ElementType::Bool, values());
    check(Op::NonZero, "%y = core.nonzero %x : memref<?x3xi64>", mask, "memref<?x3xi64>");
}
