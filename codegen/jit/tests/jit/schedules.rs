//! Any schedule that verifies gives the same results, none at all included.

use std::time::Duration;

use super::*;

#[test]
fn every_schedule_of_a_nest_sums_the_same() {
    const ROWS: usize = 11;
    let schedules = [
        ("{}", "{}"),
        ("{lanes = [1]}", "{interleave = [4]}"),
        ("{lanes = [32, 1], no_poll = true}", "{unroll = [11], no_poll = true}"),
        ("{lanes = [8, 2, 1]}", "{interleave = [2, 8, 16], unroll = [5, 1]}"),
        ("{lanes = [16, 8, 4, 2, 1]}", "{interleave = [1, 2], unroll = [1, 4, 32]}"),
    ];
    for (outer, inner) in schedules {
        let compiled = compile_as_written(
            "(%x: memref<11x?xf32>) -> (memref<?xf32>, tensor<f32>)",
            &format!(
                r#"%n = core.dim %x {{axis = 1}} : index
                %out = loop.alloc %n : memref<?xf32>
                %most = loop.for %j = 0 to %n {{combine = ["max"], vector = true, schedule = {outer}}} : tensor<f32> {{
                  %sum = loop.for %k = 0 to 11 {{combine = ["add"], schedule = {inner}}} : vector<f32> {{
                    %row = core.mul %k, %n : index
                    %at = core.add %row, %j : index
                    %v = loop.load %x, %at, 1 : vector<f32>
                    core.yield %v
                  }}
                  loop.store %sum, %out, %j, 1
                  core.yield %sum
                }}
                return %out, %most : memref<?xf32>, tensor<f32>"#
            ),
        );
        for columns in [0, 1, 7, 32, 63] {
            let x = samples(ROWS * columns);
            let sums: Vec<f32> = (0..columns)
                .map(|column| (0..ROWS).fold(0.0, |sum, row| sum + x[row * columns + column]))
                .collect();
            let most = sums.iter().copied().fold(f32::NEG_INFINITY, f32::max);
            assert_eq!(
                run(&compiled, &[tensor(&[ROWS, columns], x)]).unwrap(),
                [tensor(&[columns], sums), scalar(most)],
                "{outer} {inner} {columns}"
            );
        }
    }
}

#[test]
fn a_loop_that_no_pass_has_seen_stops_at_the_deadline() {
    let endless = [
        "loop.for %i = 0 to %n { }",
        "loop.for %i = 0 to %n {vector = true} { }",
        "loop.parallel 1, 1 (%begin, %end) { loop.for %i = 0 to %n { } }",
        "loop.chunk { loop.for %i = 0 to %n { } }",
    ];
    for body in endless {
        let compiled = compile_as_written("(%n: index)", &format!("{body}\nreturn"));
        let controls = Controls::new().timeout(Duration::from_millis(5));
        let outcome = run_with(&compiled, &[scalar(i64::MAX)], 1, &controls);
        assert_eq!(outcome, Err(RunError::Deadline), "{body}");
    }
}

#[test]
fn chunks_share_values_the_frame_and_their_failures() {
    let compiled = compile_as_written(
        "(%x: memref<?xi64>, %limit: index) -> (index, memref<?xi64>)",
        r#"loop.frame {bytes = 8}
        %first:3 = loop.chunk : memref<1xi64>, memref<?xi64>, index {
          %slot = loop.slot {offset = 0} : memref<1xi64>
          loop.store %c100, %slot, 0
          %own = loop.unique %x : memref<?xi64>
          %n = core.dim %x {axis = 0} : index
          core.yield %slot, %own, %n
        }
        %total = loop.for %i = 0 to %first#2 {combine = ["add"]} : index {
          %term = loop.chunk : index {
            %base = loop.load %first#0, 0 : index
            %old = loop.load %first#1, %i : index
            %new = core.add %base, %old : index
            loop.store %new, %first#1, %i
            core.yield %new
          }
          core.yield %term
        }
        loop.chunk {
          %fits = core.le %total, %limit : tensor<i1>
          core.check %fits, %total {message = "{} is too much"} loc("last")
        }
        return %total, %first#1 : index, memref<?xi64>"#,
    );
    let call = |limit: i64| run(&compiled, &[tensor(&[3], [1i64, 2, 3]), scalar(limit)]);
    assert_eq!(call(305).unwrap_err().to_string(), r#"node "last": 306 is too much"#);
    assert_eq!(call(306).unwrap(), [scalar(306i64), tensor(&[3], [101i64, 102, 103])]);
}

#[test]
fn many_results_are_handed_over_in_order_by_several_functions() {
    const COUNT: i64 = 600;
    let sums: String =
        (0..COUNT).map(|n| format!("%y{n} = core.add %x, %c{n} : index\n")).collect();
    let names: Vec<_> = (0..COUNT).map(|n| format!("%y{n}")).collect();
    let types = vec!["index"; COUNT as usize].join(", ");
    let signature = format!("(%x: index) -> ({types})");
    let body = format!("{sums}return {} : {types}", names.join(", "));
    let expected: Vec<_> = (0..COUNT).map(|n| scalar(n + 5)).collect();

    // Three for the results and the entry. The passes add three chunks.
    for (module, functions) in [(parse(&signature, &body), 4), (scheduled(&signature, &body), 7)] {
        let (image, externals) = emit(&module, &Options::default().with_listing(true)).unwrap();
        assert_eq!(image.listings().len(), functions);
        assert_eq!(run(&link(&image, &externals).unwrap(), &[scalar(5i64)]).unwrap(), expected);
    }
}
