use std::sync::atomic::{AtomicUsize, Ordering};

use fastrand::Rng;
use tenon_element::ElementType::{self, F16, F32, F64, I8, I16, I32, I64, U32};
use tenon_runtime::kernels::gemm::{Gemm, GemmShape, PackedMatrix, Rhs};
use tenon_runtime::kernels::{Call, Error, Plan};
use tenon_runtime::threads::Threads;

use crate::harness::{Case, View, encode, plain_call};

fn multiply(product: &GemmShape, operands: [&View; 2]) -> Vec<u8> {
    let gemm = Gemm::new(product).unwrap();
    let case = Case {
        plan: &gemm,
        operands: operands.map(|view| &view.bytes[..]),
        output: [
            product.batch.iter().product::<usize>() * product.m,
            product.n,
            product.element.size(),
        ],
        row_pitch: product.row_pitch,
    };
    case.result()
}

/// Compares both ways to give the right operand with the definition, in a random layout.
fn check(rng: &mut Rng, element: ElementType, batch: &[usize], [m, k, n]: [usize; 3]) {
    let rhs_shape = [batch, &[k, n]].concat();
    let a = View::random(rng, element, &[batch, &[m, k]].concat());
    let b = View::random(rng, element, &rhs_shape);
    let mut expected = Vec::new();
    for row in 0..batch.iter().product::<usize>() * m {
        for column in 0..n {
            let term = |i| a.values[row * k + i] * b.values[(row / m * k + i) * n + column];
            expected.extend(encode(element, (0..k).fold(0.0, |sum, i| sum + term(i))));
        }
    }
    let packed = PackedMatrix::new(element, &rhs_shape, &b.strides, &b.bytes).unwrap();
    for rhs in [Rhs::Strided(&b.strides), Rhs::Packed(&packed)] {
        let row_pitch = rng.bool().then(|| n + rng.usize(..9));
        let product =
            GemmShape { element, batch, m, n, k, row_pitch, lhs_strides: &a.strides, rhs };
        assert!(multiply(&product, [&a, &b]) == expected, "{product:?}");
    }
}

fn check_random(elements: &[ElementType], count: usize) {
    let mut rng = Rng::with_seed(1);
    for &element in elements.iter().cycle().take(count) {
        let batch: Vec<_> = (0..rng.usize(..3)).map(|_| rng.usize(1..4)).collect();
        let extents =
            [0; 3].map(|_| [rng.usize(..4), rng.usize(1..20), rng.usize(1..80)][rng.usize(..3)]);
        check(&mut rng, element, &batch, extents);
    }
}

#[test]
fn singles_match_the_definition() {
    check_random(&[F32], 400);
}

#[test]
fn other_types_match_the_definition_and_wrap() {
    check_random(&[F64, I8, I16, I32, U32, I64], 120);
}

#[test]
fn products_of_many_blocks_and_passes_match_the_definition() {
    let mut rng = Rng::with_seed(2);
    for extents in
        [[1, 1601, 75], [7, 1601, 35], [301, 9, 131], [250, 790, 2], [2, 21, 2999], [29, 400, 131]]
    {
        // Twice, in other layouts.
        for _ in 0..2 {
            check(&mut rng, F32, &[], extents);
        }
    }
    check(&mut rng, F32, &[37, 3], [5, 9, 17]);
    check(&mut rng, F32, &[2, 0], [5, 9, 17]);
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
            let product = GemmShape {
                element: F32,
                batch: &[],
                m,
                n,
                k,
                row_pitch: None,
                lhs_strides: &a.strides,
                rhs,
            };
            let expected = multiply(&product, [&a, &b]);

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
    element: F32,
    batch: &[],
    m: 1,
    n: 1,
    k: 100_000,
    row_pitch: None,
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
    for (element, m, n) in [(F32, 1, 1), (F32, 30, 70), (F64, 2, 2), (I32, 5, 20)] {
        let product = GemmShape {
            element,
            batch: &[],
            m,
            n,
            k: 1 << 50,
            row_pitch: None,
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
    assert_eq!(error(GemmShape { element: F16, ..ROW_BY_COLUMN }), Error::Unsupported(F16));
    assert_eq!(error(GemmShape { m: 1 << 40, n: 1 << 40, ..ROW_BY_COLUMN }), Error::TooLarge);
    assert_eq!(
        error(GemmShape { lhs_strides: &[0, isize::MIN], ..ROW_BY_COLUMN }),
        Error::TooLarge
    );
    assert!(matches!(error(GemmShape { row_pitch: Some(0), ..ROW_BY_COLUMN }), Error::Invalid(_)));
    assert!(matches!(error(GemmShape { lhs_strides: &[1], ..ROW_BY_COLUMN }), Error::Invalid(_)));
    let packed = PackedMatrix::new(F32, &[1, 1], &[1, 1], &[0; 4]).unwrap();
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
