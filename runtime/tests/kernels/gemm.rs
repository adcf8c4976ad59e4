use std::sync::atomic::{AtomicUsize, Ordering};

use fastrand::Rng;
use tenon_element::ElementType::{self, F16, F32, F64, I8, I16, I32, I64, U8, U32};
use tenon_runtime::kernels::gemm::{Gemm, GemmShape, PackedMatrix, Rhs};
use tenon_runtime::kernels::{Call, Error, Plan};
use tenon_runtime::threads::Threads;

use crate::harness::{Case, View, encode, integer, plain_call};

fn multiply(product: &GemmShape, operands: [&View; 2], zero_points: [i32; 2]) -> Vec<u8> {
    let gemm = Gemm::new(product).unwrap();
    let case = Case {
        plan: &gemm,
        operands: operands.map(|view| &view.bytes[..]),
        scalars: &zero_points.map(i64::from),
        output: [
            product.batch.iter().product::<usize>() * product.m,
            product.n,
            product.types[2].size(),
        ],
    };
    case.result()
}

/// Compares both ways to give the right operand with the definition, in a random layout.
fn check(rng: &mut Rng, types: [ElementType; 3], batch: &[usize], [m, k, n]: [usize; 3]) {
    let rhs_shape = [batch, &[k, n]].concat();
    let a = View::random(rng, types[0], &[batch, &[m, k]].concat());
    let b = View::random(rng, types[1], &rhs_shape);
    let zeros =
        [0, 1].map(|side| if types[0] == types[2] { 0.0 } else { integer(rng, types[side]) });
    check_views(types, batch, [m, k, n], [&a, &b], zeros);
}

fn check_views(
    types: [ElementType; 3],
    batch: &[usize],
    [m, k, n]: [usize; 3],
    [a, b]: [&View; 2],
    zeros: [f64; 2],
) {
    let rhs_shape = [batch, &[k, n]].concat();
    let mut expected = Vec::new();
    for row in 0..batch.iter().product::<usize>() * m {
        for column in 0..n {
            let term = |i| {
                (a.values[row * k + i] - zeros[0])
                    * (b.values[(row / m * k + i) * n + column] - zeros[1])
            };
            expected.extend(encode(types[2], (0..k).fold(0.0, |sum, i| sum + term(i))));
        }
    }
    let packed =
        PackedMatrix::new(types, &rhs_shape, &b.strides, &b.bytes, zeros[1] as i32).unwrap();
    for rhs in [Rhs::Strided(&b.strides), Rhs::Packed(&packed)] {
        let product = GemmShape { types, batch, m, n, k, lhs_strides: &a.strides, rhs };
        assert!(
            multiply(&product, [a, b], zeros.map(|zero| zero as i32)) == expected,
            "{product:?}"
        );
    }
}

fn check_random(types: &[[ElementType; 3]], count: usize) {
    let mut rng = Rng::with_seed(1);
    for &types in types.iter().cycle().take(count) {
        let batch: Vec<_> = (0..rng.usize(..3)).map(|_| rng.usize(1..4)).collect();
        let extents =
            [0; 3].map(|_| [rng.usize(..4), rng.usize(1..20), rng.usize(1..80)][rng.usize(..3)]);
        check(&mut rng, types, &batch, extents);
    }
}

#[test]
fn singles_match_the_definition() {
    check_random(&[[F32; 3]], 400);
}

#[test]
fn other_types_match_the_definition_and_wrap() {
    check_random(&[[F64; 3], [I8; 3], [I16; 3], [I32; 3], [U32; 3], [I64; 3]], 120);
}

#[test]
fn bytes_are_exact_less_their_zero_points() {
    check_random(&[[U8, I8, I32], [U8, U8, I32], [I8, I8, I32], [I8, U8, I32]], 160);
}

/// Such weights get the narrow form, where a machine has one. The largest factors would expose an
/// overflow.
#[test]
fn small_weights_with_a_few_large_ones_are_exact() {
    let mut rng = Rng::with_seed(4);
    let shapes = [[1, 5, 1], [7, 333, 37], [2, 3201, 17], [250, 40, 150], [5, 64, 700]];
    for (types, [m, k, n]) in [[U8, I8, I32], [I8, U8, I32]]
        .into_iter()
        .flat_map(|types| shapes.map(|shape| (types, shape)))
    {
        let [top, middle] = if types[0] == U8 { [255.0, 0.0] } else { [127.0, 128.0] };
        let a = View::contiguous(types[0], &[m, k], || {
            if rng.bool() { top } else { integer(&mut rng, types[0]) }
        });
        let weight = || {
            if rng.usize(..800) == 0 {
                integer(&mut rng, types[1])
            } else {
                middle + f64::from(rng.i8(-40..=40))
            }
        };
        let b = View::contiguous(types[1], &[k, n], weight);
        check_views(types, &[], [m, k, n], [&a, &b], [integer(&mut rng, types[0]), middle + 1.0]);
    }
}

#[test]
fn products_of_many_blocks_and_passes_match_the_definition() {
    let mut rng = Rng::with_seed(2);
    for extents in
        [[1, 1601, 75], [7, 1601, 35], [301, 9, 131], [250, 790, 2], [2, 21, 2999], [29, 400, 131]]
    {
        for types in [[F32; 3], [F32; 3], [U8, I8, I32]] {
            check(&mut rng, types, &[], extents);
        }
    }
    check(&mut rng, [F32; 3], &[37, 3], [5, 9, 17]);
    check(&mut rng, [F32; 3], &[2, 0], [5, 9, 17]);
}

#[test]
fn rounding_depends_neither_on_the_threads_nor_on_alignment() {
    let mut rng = Rng::with_seed(3);
    for [m, k, n] in
        [[53, 800, 33], [1, 500, 777], [999, 45, 1], [200, 40, 35], [3, 1700, 40], [2, 60, 50]]
    {
        let a = View::contiguous(F32, &[m, k], || rng.f64());
        for order in [[0, 1], [1, 0]] {
            let b = View::new(F32, &[k, n], &order, &[1, 1], || rng.f64());
            let rhs = Rhs::Strided(&b.strides);
            let product =
                GemmShape { types: [F32; 3], batch: &[], m, n, k, lhs_strides: &a.strides, rhs };
            let expected = multiply(&product, [&a, &b], [0; 2]);

            let gemm = Gemm::new(&product).unwrap();
            for (shift, threads) in [(4, Threads::new(2)), (21, Threads::new(16))] {
                let [lhs, rhs] = [&a, &b].map(|view| [&vec![0; shift], &view.bytes[..]].concat());
                let mut output = vec![0; shift + expected.len()];
                let scratch = &mut Box::new_uninit_slice(gemm.needs().scratch_bytes(&threads));
                gemm.run(Call {
                    scratch,
                    ..plain_call(&[&lhs[shift..], &rhs[shift..]], &mut output[shift..], &threads)
                })
                .unwrap();
                assert!(output[shift..] == expected, "{product:?} on {threads:?}");
            }
        }
    }
}

const ROW_BY_COLUMN: GemmShape = GemmShape {
    types: [F32; 3],
    batch: &[],
    m: 1,
    n: 1,
    k: 100_000,
    lhs_strides: &[0, 1],
    rhs: Rhs::Strided(&[1, 0]),
};

#[test]
fn a_long_sum_stops_when_asked() {
    let operand = vec![0; 400_000];
    let inputs = [&operand[..]; 2];
    let threads = Threads::default();
    let polls = AtomicUsize::new(0);
    let mut output = [0; 4];
    let should_stop = || polls.fetch_add(1, Ordering::Relaxed) == 3;
    let call =
        Call { should_stop: Some(&should_stop), ..plain_call(&inputs, &mut output, &threads) };
    assert_eq!(Gemm::new(&ROW_BY_COLUMN).unwrap().run(call), Err(Error::Stopped));
    assert_eq!(polls.into_inner(), 4);
}

#[test]
fn an_endless_sum_of_broadcast_operands_stops_when_asked() {
    for (types, m, n) in
        [([F32; 3], 1, 1), ([F32; 3], 30, 70), ([F64; 3], 2, 2), ([U8, I8, I32], 5, 20)]
    {
        let product = GemmShape {
            types,
            batch: &[],
            m,
            n,
            k: 1 << 50,
            lhs_strides: &[0, 0],
            rhs: Rhs::Strided(&[0, 0]),
        };
        let gemm = Gemm::new(&product).unwrap();
        let threads = Threads::new(3);
        let polls = AtomicUsize::new(0);
        let should_stop = || polls.fetch_add(1, Ordering::Relaxed) >= 5;
        let mut output = vec![0; gemm.needs().output];
        let scratch = &mut Box::new_uninit_slice(gemm.needs().scratch_bytes(&threads));
        let call = Call {
            scratch,
            should_stop: Some(&should_stop),
            ..plain_call(&[&[0; 8], &[0; 8]], &mut output, &threads)
        };
        assert_eq!(gemm.run(call), Err(Error::Stopped));
    }
}

#[test]
fn bad_shapes_and_buffers_are_refused() {
    let error = |product| Gemm::new(&product).unwrap_err();
    assert_eq!(error(GemmShape { types: [F16; 3], ..ROW_BY_COLUMN }), Error::Unsupported([F16; 3]));
    assert_eq!(error(GemmShape { m: 1 << 40, n: 1 << 40, ..ROW_BY_COLUMN }), Error::TooLarge);
    assert_eq!(
        error(GemmShape { lhs_strides: &[0, isize::MIN], ..ROW_BY_COLUMN }),
        Error::TooLarge
    );
    assert!(matches!(error(GemmShape { lhs_strides: &[1], ..ROW_BY_COLUMN }), Error::Invalid(_)));
    let packed = PackedMatrix::new([F32; 3], &[1, 1], &[1, 1], &[0; 4], 0).unwrap();
    assert!(matches!(
        error(GemmShape { rhs: Rhs::Packed(&packed), ..ROW_BY_COLUMN }),
        Error::Invalid(_)
    ));
    let short = Gemm::new(&ROW_BY_COLUMN).unwrap().run(plain_call(
        &[&[0; 8], &[0; 8]],
        &mut [0; 4],
        &Threads::default(),
    ));
    assert!(matches!(short, Err(Error::Invalid(_))));
}
