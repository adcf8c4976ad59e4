//! The regions that are outlined: `loop.parallel`, and the epilogues of products.

use super::*;

/// Adds a constant to `%x`, through memory that each range allocates, and fails on an element above
/// `%most`.
fn add_in_parallel(name: &str, amounts: &str) -> String {
    format!(
        r#"loop.parallel %n, %c100000000 (%begin: index, %end: index) {{
          %amounts = core.constant {{value = dense<{amounts}> : tensor<2xi64>}} : memref<2xi64>
          %own = loop.unique %amounts : memref<2xi64>
          %amount = loop.load %own, %c1 : index
          loop.release %own
          loop.for %begin, %end (%i: index) {{
            %old = loop.load %out, %i : index
            %new = core.add %old, %amount : index
            %fits = core.le %new, %most : tensor<i1>
            core.check %fits, %new {{message = "{{}} is too much"}} loc("{name}")
            loop.store %new, %out, %i
            core.yield
          }}
          core.yield
        }}"#
    )
}

#[test]
fn equal_regions_are_compiled_once_and_keep_their_own_weights_and_names() {
    let body = format!(
        "%n = core.dim %x {{axis = 0}} : index\n%out = loop.unique %x : memref<?xi64>\n{}\n{}\nreturn %out : memref<?xi64>",
        add_in_parallel("first", "[0, 10]"),
        add_in_parallel("second", "[0, 200]")
    );
    let options = Options::default().with_listing(true).with_threads(Threads::new(2));
    let module = scheduled("(%x: memref<?xi64>, %most: index) -> memref<?xi64>", &body);
    let (image, externals) = emit(&module, &options).unwrap();
    let compiled = link(&image, &externals).unwrap();
    let names: Vec<_> = image.listings().iter().map(|listing| &*listing.name).collect();
    assert_eq!(names, ["tenon.0.loop.parallel", "tenon.1.main"]);
    for threads in [1, 3] {
        let call = |most: i64, controls| {
            run_with(&compiled, &[tensor(&[1001], 0..1001i64), scalar(most)], threads, &controls)
        };
        assert_eq!(
            call(1009, Controls::new()).unwrap_err().to_string(),
            r#"node "first": 1010 is too much"#
        );
        assert_eq!(
            call(1209, Controls::new()).unwrap_err().to_string(),
            r#"node "second": 1210 is too much"#
        );
        assert_eq!(
            call(1210, Controls::new().timeout(std::time::Duration::ZERO)),
            Err(RunError::Deadline)
        );
        assert_eq!(call(1210, Controls::new()).unwrap(), [tensor(&[1001], 210..1211i64)]);
    }
}

#[test]
fn a_nested_range_has_its_own_frame_and_does_not_run_if_it_is_empty() {
    let signature = "(%count: index) -> memref<1xi64>";
    let body = r#"%out = loop.alloc %c1 : memref<1xi64>
        loop.parallel %c1, %c1 (%begin: index, %end: index) {
          loop.frame {bytes = 8}
          %outer = loop.slot {offset = 0} : memref<1xi64>
          loop.store %c7, %outer, %c0
          loop.parallel %count, %c1 (%first: index, %last: index) {
            loop.frame {bytes = 8}
            %inner = loop.slot {offset = 0} : memref<1xi64>
            %ratio = core.div %c100, %last : index
            loop.store %ratio, %inner, %c0
            core.yield
          }
          loop.copy %out, %outer, %c1
          core.yield
        }
        return %out : memref<1xi64>"#;
    // The passes inline the inner range, and without them it is a call.
    for compiled in [compile(signature, body), compile_as_written(signature, body)] {
        for count in [0i64, 3] {
            assert_eq!(run(&compiled, &[scalar(count)]).unwrap(), [tensor(&[1], [7i64])]);
        }
    }
}

#[test]
fn a_product_is_right_whether_or_not_it_is_packed_and_planned() {
    let m = 70;
    let k = 24;
    let n = 90;
    let a = samples(m * k);
    let b = samples(5 + k * n);
    let sum = |row: usize, column: usize| {
        (0..k).map(|at| a[row * k + at] * b[5 + column * k + at]).sum::<f32>()
    };
    let expected = [tensor(&[m, n], (0..m * n).map(|at| sum(at / n, at % n).abs()))];
    let constant = tenon_ir::Dense::vector(tenon_ir::ElementType::F32, b.iter().copied());
    for (rows, weights) in [("70", "%k"), ("?", "%k"), ("70", "%b"), ("?", "%b")] {
        let compiled = compile(
            &format!("(%a: memref<{rows}x24xf32>, %b: memref<2165xf32>) -> memref<{rows}x90xf32>"),
            &format!(
                "%k = core.constant {{value = {constant}}} : memref<2165xf32>
                %m = core.dim %a {{axis = 0}} : index
                %out = loop.alloc %m, %c90 : memref<{rows}x90xf32>
                %w = kernel.view {weights}, %c5, %c24, %c90 : memref<24x90xf32>
                kernel.call matmul into(%out) a(%a) a_strides(24, 1) b(%w) b_strides(1, 24) (%top: index, %bottom: index, %left: index, %right: index) {{
                  loop.for %top, %bottom (%row: index) {{
                    %start = core.mul %row, %c90 : index
                    loop.for %left, %right {{vector = true}} (%column: index) {{
                      %at = core.add %start, %column : index
                      %v = loop.load %out, %at, 1 : vector<f32>
                      %size = core.abs %v : vector<f32>
                      loop.store %size, %out, %at, 1
                      core.yield
                    }}
                    core.yield
                  }}
                  core.yield
                }}
                return %out : memref<{rows}x90xf32>"
            ),
        );
        let inputs = [tensor(&[m, k], a.clone()), tensor(&[b.len()], b.clone())];
        std::thread::scope(|scope| {
            for threads in [1, 2] {
                let compiled = &compiled;
                let inputs = &inputs;
                let expected = &expected;
                scope.spawn(move || {
                    assert_eq!(
                        run_with(compiled, inputs, threads, &Controls::new()).unwrap(),
                        expected
                    )
                });
            }
        });
    }
}

#[test]
fn a_convolution_reads_its_strides_and_padding() {
    let compiled = compile(
        "(%x: memref<1x?x1xf32>, %out_length: index) -> memref<1x?x1xf32>",
        "%w = core.constant {value = dense<[[[1.0]], [[10.0]]]> : tensor<2x1x1xf32>} : memref<2x1x1xf32>
        %out = loop.alloc %c1, %out_length, %c1 : memref<1x?x1xf32>
        kernel.call conv into(%out) x(%x) w(%w) w_strides(1, 1, 1) low_padding(1) {strides = [2], dilations = [1], groups = 1}
        return %out : memref<1x?x1xf32>",
    );
    let results =
        run(&compiled, &[tensor(&[1, 4, 1], [1.0f32, 2.0, 3.0, 4.0]), scalar(3i64)]).unwrap();
    assert_eq!(results, [tensor(&[1, 3, 1], [10.0f32, 32.0, 4.0])]);
}
