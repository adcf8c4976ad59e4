//! The ways in which models keep their keys and values. In a session each changes in place, as the
//! memory that its runs need shows.

use tenon::{Backend, Controls, Error, ErrorKind, Options, Outputs, Session, Tensor};

/// The steps that a state starts with.
const PAST: usize = 2048;
/// The elements of one step: two heads of 32.
const WIDTH: usize = 64;
/// What a run may need besides its state, which is several times as large.
const WORKING_BYTES: usize = 160 << 10;

const OPEN: &str = "tensor<?x2x?x32xf32>";

/// A model with the states `k` and `v`, whose next values are `%k2` and `%v2`. It takes one step as
/// `x`, which with an axis for its heads is `%new`, and the number of earlier steps as `at`.
struct Decoder {
    state_type: &'static str,
    shape: &'static [usize],
    body: &'static str,
}

const CONCAT_AND_PRODUCTS: Decoder = Decoder {
    state_type: OPEN,
    shape: &[1, 2, PAST, 32],
    body: r#"
    %k2 = "onnx.Concat"(%k, %new) {axis = 2} : (!state, !new) -> !any
    %v2 = "onnx.Concat"(%v, %new) {axis = 2} : (!state, !new) -> !any
    %columns = "onnx.Transpose"(%k2) {perm = [0, 1, 3, 2]} : (!any) -> !any
    %scores = "onnx.MatMul"(%new, %columns) : (!new, !any) -> !any
    %y = "onnx.MatMul"(%scores, %v2) : (!any, !any) -> !any"#,
};

const ATTENTION: Decoder = Decoder {
    body: r#"
    %y, %k2, %v2 = "onnx.Attention"(%new, %new, %new, %none, %k, %v)
        : (!new, !new, !new, none, !state, !state) -> (!any, !any, !any)"#,
    ..CONCAT_AND_PRODUCTS
};

/// `k` holds both the keys and the values, and `v` is returned as it is.
const STACKED: Decoder = Decoder {
    state_type: "tensor<2x?x2x?x32xf32>",
    shape: &[2, 1, 2, PAST, 32],
    body: r#"
    %weights = core.constant dense<0.01> : tensor<64x192xf32>
    %y, %k2 = "onnx.com.microsoft::Attention"(%x, %weights, %none, %none, %k) {num_heads = 2}
        : (!x, tensor<64x192xf32>, none, none, !state) -> (!any, !any)
    %v2 = "onnx.Identity"(%v) : (!state) -> !any"#,
};

const GROUP_QUERY: Decoder = Decoder {
    body: r#"
    %one = core.constant dense<[1]> : tensor<1xi32>
    %total = core.add %at, %one : !at
    %y, %k2, %v2 = "onnx.com.microsoft::GroupQueryAttention"(%x, %x, %x, %k, %v, %at, %total)
        {num_heads = 2, kv_num_heads = 2}
        : (!x, !x, !x, !state, !state, !at, !at) -> (!any, !any, !any)"#,
    ..CONCAT_AND_PRODUCTS
};

const GROUP_QUERY_WITH_ROOM: Decoder = Decoder { shape: &[1, 2, 2 * PAST, 32], ..GROUP_QUERY };

const TENSOR_SCATTER: Decoder = Decoder {
    state_type: "tensor<1x2x4096x32xf32>",
    shape: &[1, 2, 2 * PAST, 32],
    body: r#"
    %starts = core.cast %at {to = i64} : tensor<1xi64>
    %k2 = "onnx.TensorScatter"(%k, %new, %starts) : (!state, !new, tensor<1xi64>) -> !any
    %v2 = "onnx.TensorScatter"(%v, %new, %starts) : (!state, !new, tensor<1xi64>) -> !any
    %y = "onnx.Attention"(%new, %k2, %v2) : (!new, !any, !any) -> !any"#,
};

/// Its steps come first, as in a ring buffer.
const SCATTER_ND_AND_UPDATE_SLICE: Decoder = Decoder {
    state_type: "tensor<4096x64xf32>",
    shape: &[2 * PAST, WIDTH],
    body: r#"
    %row = core.reshape %x, 1, 64 : tensor<1x64xf32>
    %starts = core.cast %at {to = i64} : tensor<1xi64>
    %tuples = core.reshape %starts, 1, 1 : tensor<1x1xi64>
    %k2 = "onnx.ScatterND"(%k, %tuples, %row) : (!state, tensor<1x1xi64>, tensor<1x64xf32>) -> !any
    %start = core.reshape %starts : tensor<i64>
    %zero = core.constant dense<0> : tensor<i64>
    %v2 = "stablehlo.dynamic_update_slice"(%v, %row, %start, %zero)
        : (!state, tensor<1x64xf32>, tensor<i64>, tensor<i64>) -> !any
    %columns = "onnx.Transpose"(%k2) : (!any) -> !any
    %scores = "onnx.MatMul"(%row, %columns) : (tensor<1x64xf32>, !any) -> !any
    %y = "onnx.MatMul"(%scores, %v2) : (!any, !any) -> !any"#,
};

const ALL: [Decoder; 7] = [
    CONCAT_AND_PRODUCTS,
    ATTENTION,
    STACKED,
    GROUP_QUERY,
    GROUP_QUERY_WITH_ROOM,
    TENSOR_SCATTER,
    SCATTER_ND_AND_UPDATE_SLICE,
];

impl Decoder {
    /// Without `succeeds`, a run fails once it has changed the state.
    fn session(&self, backend: Backend) -> Session {
        let Self { state_type, shape, body } = self;
        let text = format!(
            r#"// A decoder.
            !any = tensor<*xf32>
            !x = tensor<1x1x64xf32>
            !new = tensor<1x2x1x32xf32>
            !at = tensor<1xi32>
            !state = {state_type}
            module attributes {{onnx.opset = 24, onnx.opset.com.microsoft = 1}} {{
              func.func @main(%x: !x, %at: !at, %succeeds: tensor<i1>, %k: !state, %v: !state)
                  -> (!any, !any, !any) attributes {{
                    inputs = ["x", "at", "succeeds", "k", "v"], outputs = ["y", "k2", "v2"]}} {{
                %none = "onnx.NoValue"() : () -> none
                %new = core.reshape %x, 1, 2, 1, 32 : !new
                {body}
                core.check %succeeds {{message = "it was told to fail"}}
                return %y, %k2, %v2 : !any, !any, !any
            }} }}"#
        );
        let model = Options::new().threads(1).backend(backend).load_bytes(text).unwrap();
        let initial = [("k", elements(shape, 1).into()), ("v", elements(shape, 2).into())];
        model.session(&[("k", "k2"), ("v", "v2")], &initial).unwrap()
    }

    fn state_bytes(&self) -> usize {
        2 * self.shape.iter().product::<usize>() * size_of::<f32>()
    }
}

fn elements(shape: &[usize], seed: usize) -> Tensor<'static> {
    let mut rng = fastrand::Rng::with_seed(seed as u64);
    let count = shape.iter().product();
    Tensor::from_vec(shape, Vec::from_iter((0..count).map(|_| rng.f32() / 8.0))).unwrap()
}

/// Runs the step that comes `number` steps after the first state.
fn step(session: &Session, number: usize, succeeds: bool, limit: usize) -> Result<Outputs, Error> {
    let inputs = [
        ("x", elements(&[1, 1, WIDTH], number)),
        ("at", Tensor::from_vec(&[1], vec![(PAST + number) as i32]).unwrap()),
        ("succeeds", Tensor::scalar(succeeds)),
    ];
    session.run_with(inputs, &Controls::new().memory_limit(limit))
}

#[track_caller]
fn assert_close(found: &Outputs, expected: &Outputs) {
    for (name, _) in expected.iter() {
        let [found, expected] = [found, expected].map(|outputs| outputs.tensor(name).unwrap());
        assert_eq!(found.shape(), expected.shape());
        let pairs =
            found.as_slice::<f32>().unwrap().iter().zip(expected.as_slice::<f32>().unwrap());
        for (found, expected) in pairs {
            assert!(
                (found - expected).abs() <= 1e-4 * expected.abs(),
                "{name}: {found} {expected}"
            );
        }
    }
}

#[test]
fn a_step_needs_no_room_for_a_copy_of_the_state() {
    for decoder in ALL {
        let session = decoder.session(Backend::Jit);
        let reference = decoder.session(Backend::Interp);
        let limit = decoder.state_bytes() * 3 / 2 + WORKING_BYTES;
        for number in 0..3 {
            let outputs = step(&session, number, true, limit);
            let outputs = outputs.unwrap_or_else(|error| panic!("{error}: {}", decoder.body));
            assert_close(&outputs, &step(&reference, number, true, usize::MAX).unwrap());
        }
        assert_close(&session.state().unwrap(), &reference.state().unwrap());
    }
}

#[test]
fn a_run_that_fails_leaves_the_state_and_a_later_one_leaves_what_was_read() {
    for decoder in ALL {
        let session = decoder.session(Backend::Jit);
        let undisturbed = decoder.session(Backend::Jit);
        let mut states = Vec::new();
        for number in 0..3 {
            // It writes where the next run will not.
            let error = step(&session, number + 1, false, usize::MAX).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Failed);
            let state = session.state().unwrap();
            assert_eq!(state, undisturbed.state().unwrap());
            states.push((state.tensor("k").unwrap().view().into_owned(), state));

            assert_eq!(
                step(&session, number, true, usize::MAX),
                step(&undisturbed, number, true, usize::MAX)
            );
        }
        for (copy, state) in &states {
            assert_eq!(state.tensor("k"), Ok(copy));
        }
        session.reset();
        assert_eq!(session.state().unwrap(), states[0].1);
    }
}

#[test]
fn spare_room_counts_against_the_memory_limit() {
    let session = ATTENTION.session(Backend::Jit);
    step(&session, 0, true, usize::MAX).unwrap();
    let error = step(&session, 1, true, ATTENTION.state_bytes() + WORKING_BYTES).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::OutOfMemory);
    assert!(error.to_string().contains("state is too large"), "{error}");
}

#[test]
fn a_growing_cache_moves_ever_more_seldom() {
    let session = Decoder { shape: &[1, 2, 0, 32], ..ATTENTION }.session(Backend::Jit);
    let step_bytes = 2 * WIDTH * size_of::<f32>();
    let mut steps_copied = 0;
    for number in 0..4 * PAST {
        // That is room for the state, but not for a second one once it is of any size.
        let limit = number * step_bytes * 3 / 2 + WORKING_BYTES;
        if let Err(error) = step(&session, number, true, limit) {
            assert_eq!(error.kind(), ErrorKind::OutOfMemory);
            step(&session, number, true, usize::MAX).unwrap();
            steps_copied += number;
        }
    }
    assert!((1..3 * 4 * PAST).contains(&steps_copied), "{steps_copied} steps were copied");
}
