//! Control flow, calls and lists, on IR that no pass has touched.

use tenon_runtime::exec::Dispatcher;
use tenon_runtime::host::{Controls, Run, RunError, Tensor, Value};

struct NoSites;

impl Dispatcher for NoSites {
    fn dispatch(
        &self,
        _: usize,
        _: &[Value],
        _: &mut Run,
    ) -> Result<Vec<Value<'static>>, RunError> {
        unreachable!("these programs have no dispatch")
    }
}

/// Runs `body`, in which `%0`, `%1` and `%2` are those indices, `%x` is `[7, 8]`, and `L` is a list
/// type.
fn run_within(controls: &Controls, body: &str) -> Result<Vec<Value<'static>>, String> {
    let constants = (0..3).map(|n| {
        format!("%{n} = core.constant {{value = dense<{n}> : tensor<i64>}} : tensor<i64>\n")
    });
    let text =
        format!("func.func @main(%x: tensor<?xi64>) {{\n{}{body} }}", String::from_iter(constants));
    let module =
        tenon_ir::text::parse("test.mlir", &text.replace('L', "!core.list<tensor<*xi64>>"))
            .unwrap();
    let inputs = [tensor(&[2], &[7, 8])];
    let results = tenon_interp::run(
        &module,
        module.func("main").unwrap(),
        &inputs,
        &mut Run::new(controls),
        &NoSites,
    );
    results.map_err(|error| error.to_string())
}

fn run(body: &str) -> Result<Vec<Value<'static>>, String> {
    run_within(&Controls::new(), body)
}

fn tensor(shape: &[usize], elements: &[i64]) -> Value<'static> {
    Tensor::from_vec(shape, elements.to_vec()).unwrap().into()
}

#[test]
fn a_write_leaves_the_old_list_alone_and_shapes_the_unwritten_slots() {
    let results = run("%old = core.list_new %2 : L
        %new = core.list_set %old, %1, %x : L
        %stacked = core.list_stack %new {element = i64} : tensor<*xi64>
        %extent = core.list_dim %old {axis = 0} : tensor<i64>
        %fallback = core.pack %1 : tensor<1xi64>
        %blank = core.list_get %old, %1, %fallback {element = i64} : tensor<*xi64>
        return %stacked, %extent, %blank : tensor<*xi64>, tensor<i64>, tensor<*xi64>");
    assert_eq!(
        results.unwrap(),
        [tensor(&[2, 2], &[0, 0, 7, 8]), tensor(&[], &[-1]), tensor(&[1], &[0])]
    );
}

#[test]
fn a_switch_out_of_range_takes_its_last_region() {
    let results = run(
        "%r = core.switch %2 : tensor<i64> { core.yield %0 } { core.yield %1 }\nreturn %r : tensor<i64>",
    );
    assert_eq!(results.unwrap(), [tensor(&[], &[1])]);
}

#[test]
fn each_failure_is_named() {
    let table = [
        (
            "%l = core.list_new %1 : L\n%r = core.list_erase %l, %1 : L",
            "index 1 is out of range for a list of length 1",
        ),
        (
            "%l = core.list_new %1 : L\n%r = core.list_stack %l {element = i64} : tensor<*xi64>",
            "shape is unknown",
        ),
        ("%l = core.list_new %1, %x : L\n%r = core.list_set %l, %0, %x : L", "does not fit"),
        (
            "%r = core.narrow %x {to = tensor<i64>} : tensor<i64> loc(\"n\")",
            "node \"n\": expected tensor<i64>",
        ),
        ("%r = core.neg %x : tensor<3xi64>", "turned out to be int64[2]"),
        ("\"func.call\"(%x) {callee = @main} : (tensor<?xi64>) -> ()", "nest more than"),
    ];
    for (body, expected) in table {
        let message = run(&format!("{body}\nreturn")).unwrap_err();
        assert!(message.contains(expected), "{message:?} lacks {expected:?}");
    }
}

#[test]
fn only_what_is_live_counts_against_the_memory_limit() {
    let body = "%n = core.constant {value = dense<1000> : tensor<i64>} : tensor<i64>
        %a = core.iota %n : tensor<?xi64>
        %b = core.neg %a : tensor<?xi64>
        %c = core.neg %b : tensor<?xi64>
        return %c : tensor<?xi64>";
    assert!(run_within(&Controls::new().memory_limit(16_000), body).is_ok());
    assert!(
        run_within(&Controls::new().memory_limit(15_999), body)
            .unwrap_err()
            .contains("memory limit")
    );
}
