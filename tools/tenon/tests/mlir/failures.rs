//! A failure is an error that names its node, and leaves the model usable.

use std::time::Duration;

use tenon::ErrorKind;

use super::*;

const INDEX: &str = "tensor<i64>";
const INDICES: &str = "tensor<?xi64>";

fn load(inputs: &[&str], output: &str, body: &str) -> Program {
    Program::load(Backend::Mlir, inputs, &[output], body).unwrap()
}

#[test]
fn an_index_out_of_range() {
    let body = r#"%y0 = core.gather %x0, %x1 {follows = [-1], wrap = true} : tensor<?xi64> loc("a \"b\"\0A\00é")"#;
    let program = load(&[INDICES; 2], INDICES, body);
    let gather = |index: i64| {
        program.run(&[vector([5i64, 6]), vector([0, index])]).map_err(|error| error.to_string())
    };
    for index in [2, -3, i64::MIN] {
        let expected =
            format!(r#"node "a \"b\"\n\0é": index {index} is out of range for an extent of 2"#);
        assert_eq!(gather(index), Err(expected));
    }
    assert_eq!(gather(-1), Ok(vec![vector([5i64, 6])]));
}

#[test]
fn a_zero_divisor_and_unequal_shapes() {
    let program =
        load(&[INDICES; 2], INDICES, r#"%y0 = core.div %x0, %x1 : tensor<?xi64> loc("ratio")"#);
    let failure = |divisors: &[i64]| {
        program.run(&[vector([4i64, 6]), vector(divisors.to_vec())]).unwrap_err().to_string()
    };
    assert_eq!(failure(&[2, 0]), r#"node "ratio": integer division by zero"#);
    assert_eq!(failure(&[2]), r#"node "ratio": the operands differ in an extent: 2 and 1"#);
}

#[test]
fn a_switch_takes_its_last_region_for_any_other_index() {
    let body = r#"%y0 = core.switch %x0 : tensor<i64> { core.yield %x0 } {
        core.fail %x0 {message = "no case {}"} loc("choice")
    }"#;
    let program = load(&[INDEX], INDEX, body);
    assert_eq!(program.run(&[Tensor::scalar(0i64)]), Ok(vec![Tensor::scalar(0i64)]));
    for index in [1i64, -1, 1 << 32] {
        let error = program.run(&[Tensor::scalar(index)]).unwrap_err();
        assert_eq!(error.to_string(), format!(r#"node "choice": no case {index}"#));
    }
}

#[test]
fn too_much_memory() {
    let program = load(
        &[INDEX],
        "tensor<?x?xi64>",
        r#"%y0 = core.broadcast %x0, %x0, %x0 : tensor<?x?xi64> loc("big")"#,
    );
    let run = |size: i64| {
        program.run_with(&[Tensor::scalar(size)], &Controls::new().memory_limit(1 << 20))
    };
    assert_eq!(run(1 << 10).unwrap_err().kind(), ErrorKind::OutOfMemory);
    assert_eq!(
        run(1 << 31).unwrap_err().to_string(),
        r#"node "big": cannot allocate memory: the size is too large"#
    );
    assert_eq!(
        run(1 << 32).unwrap_err().to_string(),
        r#"node "big": shape [4294967296, 4294967296] is too large"#
    );
    assert_eq!(run(3).unwrap()[0].as_slice(), Ok(&[3i64; 9][..]));
}

/// Adds a vector to itself `%x0` times.
const DOUBLING: &str = "%zero = core.constant {value = dense<0> : tensor<i64>} : tensor<i64>
    %one = core.constant {value = dense<1> : tensor<i64>} : tensor<i64>
    %n, %y0 = core.while %x0, %x1 : tensor<i64>, tensor<?xi64> (%i: tensor<i64>, %v: tensor<?xi64>) {
      %again = core.ne %i, %zero : tensor<i1>
      core.yield %again
    } (%j: tensor<i64>, %w: tensor<?xi64>) {
      %next = core.sub %j, %one : tensor<i64>
      %twice = core.add %w, %w : tensor<?xi64>
      core.yield %next, %twice
    }";

#[test]
fn a_loop_frees_its_memory_and_meets_its_deadline() {
    let program = load(&[INDEX, INDICES], INDICES, DOUBLING);
    let run = |count: i64, controls| {
        program.run_with(&[Tensor::scalar(count), vector([1i64; 100])], &controls)
    };
    assert_eq!(
        run(-1, Controls::new().timeout(Duration::from_millis(20))).unwrap_err().kind(),
        ErrorKind::Deadline
    );
    assert_eq!(run(62, Controls::new().memory_limit(8000)), Ok(vec![vector([1i64 << 62; 100])]));
}

#[test]
fn what_has_no_translation_is_refused_by_name() {
    let refusal = |output, body| {
        Program::load(Backend::Mlir, &[INDEX], &[output], body).err().unwrap().to_string()
    };
    let random = refusal("tensor<ui64>", r#"%y0 = core.random : tensor<ui64> loc("dice")"#);
    assert!(
        random.ends_with(r#"node "dice": core.random cannot be expressed in MLIR"#),
        "{random}"
    );
    let optional = refusal(
        "!core.optional<tensor<i64>>",
        r#"%y0 = core.optional_some %x0 : !core.optional<tensor<i64>> loc("maybe")"#,
    );
    assert!(
        optional.contains(r#"node "maybe": core.optional_some on !core.optional"#),
        "{optional}"
    );
}
