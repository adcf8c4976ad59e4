//! Every list op, on items of several shapes and on unwritten slots, against the interpreter.

use super::*;

const LIST: &str = "!core.list<tensor<?x?xf32>>";
const INPUTS: [&str; 5] =
    ["tensor<i64>", "tensor<i64>", "tensor<?x?xf32>", "tensor<?x?xf32>", "tensor<2xi64>"];

fn matrix(rows: usize, columns: usize, first: usize) -> Tensor<'static> {
    Tensor::from_vec(
        &[rows, columns],
        (0..rows * columns).map(|index| (first + index) as f32).collect(),
    )
    .unwrap()
}

/// Lengths, positions, two items and a partial shape.
fn inputs() -> Vec<[Tensor<'static>; 5]> {
    let mut all = Vec::new();
    for (length, position) in
        (0..4i64).flat_map(|length| (-1..4i64).map(move |position| (length, position)))
    {
        for (rows, columns) in [(2, 3), (4, 3), (1, 5), (0, 3)] {
            for partial in [[-1i64, -1], [-1, 3], [2, 3]] {
                let items = (matrix(2, 3, 1), matrix(rows, columns, 100));
                all.push([
                    Tensor::scalar(length),
                    Tensor::scalar(position),
                    items.0,
                    items.1,
                    vector(partial),
                ]);
            }
        }
    }
    all
}

/// `body` makes `%list`, which each reading op then reads. Both backends must give the same, or
/// both fail.
fn compare(body: &str) {
    let reads = [
        ("core.list_get %list, %x1, %x4 {element = f32}", "tensor<?x?xf32>"),
        ("core.list_stack %list, %x4 {element = f32}", "tensor<?x?x?xf32>"),
        ("core.list_concat %list, %x4 {element = f32, axis = 0}", "tensor<?x?xf32>"),
        ("core.list_is_written %list, %x1", "tensor<i1>"),
        ("core.list_dim %list {axis = 0}", "tensor<i64>"),
    ];
    let zero = "%zero = core.constant {value = dense<0> : tensor<i64>} : tensor<i64>";
    for (read, ty) in reads {
        let programs =
            Program::pair(&INPUTS, &[ty], &format!("{zero}\n{body}\n%y0 = {read} : {ty}"));
        let mut successes = 0;
        for inputs in inputs() {
            let [found, expected] = programs
                .each_ref()
                .map(|program| program.run(&inputs).map_err(|error| error.kind()));
            assert_eq!(found, expected, "{read} of {inputs:?}");
            successes += usize::from(found.is_ok());
        }
        assert!(successes > 0, "{read}");
    }
}

#[test]
fn setting_items_of_a_declared_shape() {
    compare(&format!(
        "%new = core.list_new %x0, %x4 {{element = f32}} : {LIST}
        %one = core.list_set %new, %zero, %x2 : {LIST}
        %list = core.list_set %one, %x1, %x3 : {LIST}"
    ));
}

#[test]
fn inserting_erasing_and_resizing() {
    compare(&format!(
        "%new = core.list_new %zero : !core.list<none>
        %one = core.list_insert %new, %zero, %x2 : {LIST}
        %two = core.list_insert %one, %zero, %x3 : {LIST}
        %three = core.list_insert %two, %x1, %x2 : {LIST}
        %fewer = core.list_erase %three, %zero : {LIST}
        %list = core.list_resize %fewer, %x0 : {LIST}"
    ));
}
