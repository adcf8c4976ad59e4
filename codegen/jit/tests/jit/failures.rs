//! Each way in which a run ends without results, after which the function still runs.

use std::time::Duration;

use tenon_runtime::host::CancelHandle;

use super::*;

fn message(outcome: Outcome) -> String {
    outcome.unwrap_err().to_string()
}

#[test]
fn a_check_names_its_node_and_values() {
    let compiled = compile(
        "(%i: tensor<i8>, %x: tensor<f32>, %ok: tensor<i1>, %fine: tensor<i1>) -> index",
        r#"%held = loop.alloc %c100 : memref<100xf32>
        core.check %ok, %i, %x {message = "{} and {}"} loc("first"("onnx.Gather"))
        %r = core.if %fine : index { core.yield %c7 } { core.fail %c3 {message = "gave {}"} loc("second") }
        loop.release %held
        return %r : index"#,
    );
    let call = |ok, fine| run(&compiled, &[scalar(-3i8), scalar(0.5f32), scalar(ok), scalar(fine)]);
    assert_eq!(message(call(false, true)), r#"node "first" (onnx.Gather): -3 and 0.5"#);
    assert_eq!(message(call(true, false)), r#"node "second": gave 3"#);
    assert_eq!(call(true, true).unwrap(), [scalar(7i64)]);
}

#[test]
fn a_zero_divisor_in_any_lane_fails() {
    let compiled = compile(
        "(%x: memref<?xi32>) -> tensor<i32>",
        r#"%n = core.dim %x {axis = 0} : index
        %sum = loop.for %c0, %n {combine = ["add"], vector = true} : tensor<i32> (%i: index) {
          %v = loop.load %x, %i, 1 : vector<i32>
          %q = core.div %v, %v : vector<i32> loc("ratio")
          core.yield %q
        }
        return %sum : tensor<i32>"#,
    );
    let call = |zero| run(&compiled, &[tensor(&[11], (0..11).map(|at| at - zero))]);
    (0..11).for_each(|zero| {
        assert_eq!(message(call(zero)), r#"node "ratio": integer division by zero"#)
    });
    assert_eq!(call(11).unwrap(), [scalar(11)]);
}

#[test]
fn impossible_allocations_are_errors() {
    let compiled = compile(
        "(%a: index, %b: index) -> index",
        r#"%x = loop.alloc %a, %b : memref<?x?xf32> loc("big")
        %n = core.dim %x {axis = 1} : index
        loop.release %x
        return %n : index"#,
    );
    let call = |a: i64, b: i64| run(&compiled, &[scalar(a), scalar(b)]);
    assert_eq!(
        message(call(1 << 25, 1 << 25)),
        r#"node "big": cannot allocate 4503599627370496 bytes of memory"#
    );
    assert!(matches!(call(1 << 40, 1 << 40), Err(RunError::OutOfMemory(_))));
    assert_eq!(message(call(0, -1)), r#"node "big": shape [0, -1] has a negative extent"#);
    assert_eq!(call(0, 1 << 56).unwrap(), [scalar(1i64 << 56)]);
    assert!(message(call(0, 1 << 62)).contains("too large"));
}

#[test]
fn an_endless_loop_stops_at_each_bound() {
    let compiled = compile(
        "(%goes_on: tensor<i1>, %grows: tensor<i1>) -> !core.list<index>",
        "%empty = core.list_new %c0 {element = i64} : !core.list<index>
        %r = core.while %empty : !core.list<index> (%unused: !core.list<index>) {
          core.yield %goes_on
        } (%list: !core.list<index>) {
          %next = core.if %grows : !core.list<index> {
            %n = core.list_length %list : index
            %longer = core.list_insert %list, %n, %n : !core.list<index>
            core.yield %longer
          } { core.yield %list }
          core.yield %next
        }
        return %r : !core.list<index>",
    );
    let call = |goes_on, grows, controls| {
        run_with(&compiled, &[scalar(goes_on), scalar(grows)], 1, &controls)
    };
    assert_eq!(
        call(true, false, Controls::new().timeout(Duration::from_millis(5))),
        Err(RunError::Deadline)
    );
    let handle = CancelHandle::new();
    std::thread::scope(|scope| {
        let running =
            scope.spawn(|| call(true, false, Controls::new().cancel_handle(handle.clone())));
        handle.cancel();
        assert_eq!(running.join().unwrap(), Err(RunError::Cancelled));
    });
    assert!(matches!(
        call(true, true, Controls::new().memory_limit(100_000)),
        Err(RunError::OutOfMemory(_))
    ));
    assert!(call(false, true, Controls::new().memory_limit(100_000)).is_ok());
}

#[test]
fn one_long_row_of_a_parallel_loop_stops_at_the_deadline() {
    let compiled = compile(
        "(%length: index) -> index",
        "loop.parallel %c2, %length (%begin: index, %end: index) {
          loop.for %begin, %end (%row: index) {
            loop.for %c0, %length (%part: index) {
              loop.for %c0, %c4096 (%i: index) { core.yield }
              core.yield
            }
            core.yield
          }
          core.yield
        }
        return %c1 : index",
    );
    let controls = Controls::new().timeout(Duration::from_millis(20));
    assert_eq!(run_with(&compiled, &[scalar(1i64 << 50)], 2, &controls), Err(RunError::Deadline));
}

#[test]
fn a_panic_in_a_routine_fails_only_its_run() {
    let compiled = compile(
        "() -> index",
        "loop.parallel %c4, %c100000000 (%begin: index, %end: index) { core.yield }
        return %c1 : index",
    );
    let outcome =
        run_with(&compiled, &[], 1, &Controls::new().interrupt(std::sync::Arc::new(|| panic!())));
    assert_eq!(message(outcome), "internal error: the routine 'parallel' panicked");
    assert_eq!(run(&compiled, &[]).unwrap(), [scalar(1i64)]);
}

#[test]
fn a_narrow_says_what_it_got() {
    let compiled = compile(
        "(%x: !core.any) -> memref<?x2xf32>",
        "%y = core.narrow %x {to = tensor<?x2xf32>} : memref<?x2xf32>
        return %y : memref<?x2xf32>",
    );
    let fitting = [tensor(&[3, 2], samples(6))];
    let other = [tensor(&[2, 3], samples(6))];
    assert_eq!(
        message(run(&compiled, &other)),
        "expected a tensor of float32[?, 2], but got a tensor of float32[2, 3]"
    );
    assert_eq!(run(&compiled, &fitting).unwrap(), fitting);
}
