//! Times the compute routines: `cargo run --release -p tenon-runtime --example speed -- [FILTER
//! [THREADS]]`.
//!
//! Each line gives the least time of a short burst, and the rate that the direct sum would need to
//! match it. Packed weights of more than a megabyte are used in rotation with copies, so that they
//! come from memory as in a large model.
#![allow(unsafe_code)]

use std::hint::black_box;
use std::time::{Duration, Instant};

use tenon_element::ElementType::{self, F32, U8};
use tenon_runtime::kernels::attention::{Attention, Masking, View};
use tenon_runtime::kernels::conv::{Conv, Convolution, Filter, FilterShape, Weights};
use tenon_runtime::kernels::gemm::{Gemm, GemmShape, PackedMatrix, Rhs};
use tenon_runtime::kernels::{Call, Error, Output, Plan};
use tenon_runtime::math::{self, Binary, Unary};
use tenon_runtime::threads::Threads;

/// The right operand's form, then batch, m, k and n.
#[rustfmt::skip]
const PRODUCTS: &[(&str, [usize; 4])] = &[
    ("packed", [1, 1, 16, 16]), ("packed", [1, 1, 64, 192]), ("packed", [1, 1, 256, 1024]), ("packed", [1, 4, 64, 64]),
    ("packed", [1, 16, 384, 1536]), ("packed", [1, 128, 384, 384]), ("packed", [1, 128, 384, 1536]),
    ("packed", [1, 128, 1536, 384]), ("packed", [1, 1, 2048, 1000]), ("packed", [1, 4096, 4, 64]),
    ("packed", [1, 1000, 256, 1]), ("rows", [1, 1, 64, 192]), ("rows", [1, 512, 512, 512]), ("rows", [12, 128, 128, 32]),
    ("columns", [12, 128, 32, 128]), ("columns", [1, 1, 64, 192]), ("rows", [1000, 4, 4, 4]),
    ("columns", [12, 128, 64, 128]), ("rows", [12, 128, 128, 64]), ("columns", [12, 512, 64, 512]), ("rows", [12, 512, 512, 64]),
    ("columns", [12, 1, 64, 512]), ("rows", [12, 1, 512, 64]), ("columns", [8, 4, 64, 512]), ("rows", [8, 4, 512, 64]),
];

/// The kind, then batch, height and width, input and output channels, the kernel, and the stride
/// and the dilation.
#[rustfmt::skip]
const CONVOLUTIONS: &[(&str, [usize; 9])] = &[
    ("dense", [1, 224, 224, 3, 64, 7, 7, 2, 1]), ("dense", [1, 736, 992, 3, 16, 3, 3, 2, 1]),
    ("dense", [1, 56, 56, 64, 256, 1, 1, 1, 1]), ("dense", [1, 56, 56, 256, 64, 1, 1, 1, 1]),
    ("dense", [1, 28, 28, 512, 128, 1, 1, 1, 1]), ("dense", [1, 14, 14, 256, 1024, 1, 1, 1, 1]),
    ("dense", [1, 14, 14, 1024, 256, 1, 1, 1, 1]), ("dense", [1, 7, 7, 512, 2048, 1, 1, 1, 1]),
    ("dense", [1, 28, 28, 512, 1024, 1, 1, 2, 1]), ("dense", [1, 368, 496, 16, 32, 1, 1, 1, 1]),
    ("dense", [1, 184, 248, 48, 12, 1, 1, 1, 1]), ("dense", [6, 12, 96, 8, 24, 1, 1, 1, 1]),
    ("dense", [1, 56, 56, 64, 64, 3, 3, 1, 1]), ("dense", [1, 28, 28, 128, 128, 3, 3, 1, 1]),
    ("dense", [1, 14, 14, 256, 256, 3, 3, 1, 1]), ("dense", [1, 7, 7, 512, 512, 3, 3, 1, 1]),
    ("dense", [1, 55, 55, 16, 64, 3, 3, 1, 1]), ("dense", [1, 13, 13, 64, 256, 3, 3, 1, 1]),
    ("dense", [1, 184, 248, 96, 24, 3, 3, 1, 1]), ("dense", [1, 56, 56, 128, 128, 3, 3, 2, 1]),
    ("dense", [1, 14, 14, 512, 512, 3, 3, 2, 1]), ("dense", [1, 172, 264, 8, 8, 3, 39, 1, 1]),
    ("dense", [1, 172, 88, 32, 1, 7, 3, 1, 1]), ("dense", [1, 172, 264, 8, 1, 5, 5, 1, 1]),
    ("dense", [1, 1, 44100, 1, 1, 1, 256, 2, 1]), ("dense", [512, 1, 4, 129, 128, 1, 3, 1, 1]),
    ("dense", [1, 1, 4, 129, 128, 1, 3, 1, 1]), ("dense", [1, 1, 248, 192, 384, 1, 5, 1, 1]),
    ("dense", [1, 1, 63488, 32, 32, 1, 3, 1, 1]), ("dense", [1, 1, 63488, 32, 32, 1, 7, 1, 12]),
    ("dense", [1, 1, 15872, 64, 64, 1, 5, 1, 2]), ("dense", [1, 1, 1984, 128, 128, 1, 7, 1, 3]),
    ("depthwise", [1, 368, 496, 16, 16, 3, 3, 1, 1]), ("depthwise", [1, 368, 496, 32, 32, 3, 3, 2, 1]),
    ("depthwise", [1, 46, 62, 192, 192, 5, 5, 1, 1]), ("depthwise", [6, 2, 96, 200, 200, 5, 5, 1, 1]),
    ("depthwise", [6, 3, 96, 88, 88, 5, 5, 1, 1]),
    ("transposed", [1, 1, 15872, 64, 32, 1, 8, 4, 1]), ("transposed", [1, 1, 248, 256, 128, 1, 16, 8, 1]),
    ("transposed", [1, 184, 248, 24, 24, 2, 2, 2, 1]), ("transposed", [1, 368, 496, 24, 1, 2, 2, 2, 1]),
];

/// Which keys a query sees, then heads, key heads, queries, keys and the size of a head.
#[rustfmt::skip]
const ATTENTIONS: &[(&str, [usize; 5])] = &[
    ("full", [12, 12, 128, 128, 64]), ("full", [12, 12, 512, 512, 64]), ("causal", [12, 12, 512, 512, 64]),
    ("full", [12, 12, 128, 128, 32]), ("full", [12, 12, 512, 512, 32]), ("full", [12, 12, 197, 197, 64]),
    ("full", [9, 3, 1, 32, 64]), ("full", [9, 3, 1, 2000, 64]), ("full", [8, 1, 1, 2000, 64]), ("full", [9, 3, 1, 200000, 64]),
    ("full", [12, 12, 1, 512, 64]), ("full", [32, 8, 1, 512, 64]), ("full", [32, 4, 1, 512, 64]),
];

struct Bench {
    filter: String,
    threads: Threads,
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let filter = arguments.next().unwrap_or_default();
    let bench = Bench {
        filter,
        threads: Threads::new(arguments.next().map_or(Ok(1), |count| count.parse())?),
    };
    let wanted = |name: String| name.contains(&bench.filter).then(|| print!("{name:58}")).is_some();
    for &(form, extents) in
        PRODUCTS.iter().filter(|(form, extents)| wanted(format!("gemm {form} {extents:?}")))
    {
        bench.product(form, extents)?;
    }
    for &(kind, extents) in
        CONVOLUTIONS.iter().filter(|(kind, extents)| wanted(format!("conv {kind} {extents:?}")))
    {
        bench.convolution(kind, extents)?;
    }
    for &(kind, extents) in
        ATTENTIONS.iter().filter(|(kind, extents)| wanted(format!("attention {kind} {extents:?}")))
    {
        bench.attention(kind, extents)?;
    }
    let functions =
        [Unary::Exp, Unary::Log, Unary::Tanh, Unary::Sigmoid, Unary::Erf, Unary::Erfc, Unary::Sin];
    for function in functions.into_iter().filter(|function| wanted(format!("math {function:?}"))) {
        let routine = math::unary(function, F32).ok_or("no routine")?;
        // SAFETY: `blocks` passes valid blocks.
        blocks(|to, from, len| unsafe { routine(to, from, len) });
    }
    if wanted("math Pow".into()) {
        let routine = math::binary(Binary::Pow, F32).ok_or("no routine")?;
        // SAFETY: `blocks` passes valid blocks.
        blocks(|to, from, len| unsafe { routine(to, from, from, len) });
    }
    if wanted("threads, two tasks of 2 us".into()) {
        let task = |_, _| {
            let start = Instant::now();
            while start.elapsed() < Duration::from_micros(2) {}
        };
        println!(
            "{:10.3} us",
            least_nanos(200, || bench.threads.for_each(2, u64::MAX, &task)) / 1e3
        );
    }
    Ok(())
}

impl Bench {
    fn attention(&self, kind: &str, extents: [usize; 5]) -> Result<(), Error> {
        let [heads, key_heads, queries, keys, size] = extents;
        let view = |heads: usize, rows: usize, columns: usize| View {
            extents: [1, heads, rows, columns],
            strides: [0, rows * columns, columns, 1].map(|stride| stride as isize),
        };
        let mut views = [view(1, 1, 1); 10];
        views[0] = view(heads, queries, size);
        views[1..3].fill(view(key_heads, keys, size));
        views[8] = view(1, queries, 1);
        let [q, k, v] = [0, 1, 2].map(|input| filled(F32, views[input].extents.iter().product()));
        let end = |query: usize| if kind == "causal" { query + 1 } else { keys } as i64;
        let ends: Vec<_> = (0..queries).map(end).collect();
        // It keeps the weights clear of subnormal numbers.
        let scale = &0.01f32.to_ne_bytes();
        let zero = &[0; 8];
        let ends = bytemuck::cast_slice(&ends);
        let fill = &f32::NEG_INFINITY.to_ne_bytes();
        let inputs = [q.bytes(), k.bytes(), v.bytes(), scale, zero, zero, &[1], zero, ends, fill];
        let plan = Attention::new(&views, Masking::default())?;
        self.time(&[plan], inputs, 2 * heads * queries * keys * size);
        Ok(())
    }

    fn product(&self, form: &str, [batch, m, k, n]: [usize; 4]) -> Result<(), Error> {
        let lhs_strides = &[m * k, k, 1].map(|stride| stride as isize);
        let strides = &if form == "columns" { [k * n, 1, k] } else { [k * n, n, 1] }
            .map(|stride| stride as isize);
        let lhs = filled(F32, batch * m * k);
        let rhs = filled(F32, batch * k * n);
        let plan = |rhs: Rhs| {
            Gemm::new(&GemmShape {
                element: F32,
                batch: &[batch],
                m,
                n,
                k,
                row_pitch: None,
                lhs_strides,
                rhs,
            })
        };
        let plans = match form {
            "rows" | "columns" => vec![plan(Rhs::Strided(strides))?],
            _ => copies(k * n, || {
                plan(Rhs::Packed(&PackedMatrix::new(F32, &[batch, k, n], strides, rhs.bytes())?))
            })?,
        };
        self.time(&plans, [&lhs, &rhs].map(Lines::bytes), batch * m * k * n);
        Ok(())
    }

    fn convolution(&self, kind: &str, extents: [usize; 9]) -> Result<(), Error> {
        let [batch, height, width, input_channels, output_channels, down, across, stride, dilation] =
            extents;
        let transposed = kind == "transposed";
        let groups = if kind == "depthwise" { input_channels } else { 1 };
        let input = &[height, width];
        let kernel = &[down, across];
        let strides = &input.map(|extent| stride.min(extent));
        let output = &[0, 1].map(|axis| {
            if transposed { input[axis] * strides[axis] } else { input[axis].div_ceil(stride) }
        });
        let low = &[0, 1].map(|axis| {
            (kernel[axis] - if transposed { strides[axis] } else { 0 }) as isize / 2
                * dilation as isize
        });
        let filter = FilterShape {
            element: F32,
            transposed,
            kernel,
            input_channels,
            output_channels,
            groups,
        };
        let depth = down * across * input_channels / groups;
        let x = filled(F32, batch * height * width * input_channels);
        let w = filled(F32, depth * output_channels);
        let plans = copies(depth * output_channels, || {
            let packed = Filter::new(
                &filter,
                &[across, 1, down * across, depth].map(|stride| stride as isize),
                w.bytes(),
            )?;
            let dilations = &[dilation; 2];
            let weights = Weights::Packed(&packed);
            let convolution = Convolution {
                filter,
                batch,
                input,
                output,
                row_pitch: None,
                strides,
                dilations,
                low,
                weights,
                allows_winograd: true,
            };
            Conv::new(&convolution, None)
        })?;
        let pixels: usize = if transposed { input } else { output }.iter().product();
        self.time(&plans, [&x, &w].map(Lines::bytes), batch * pixels * depth * output_channels);
        Ok(())
    }

    fn time<const N: usize>(&self, plans: &[impl Plan], inputs: [&[u8]; N], terms: usize) {
        let needs = plans[0].needs();
        let mut output = filled(U8, needs.output);
        let mut scratch = Box::new_uninit_slice(needs.scratch_bytes(&self.threads));
        let mut plans = plans.iter().cycle();
        let inputs = &inputs;
        let threads = &self.threads;
        let nanos = least_nanos((1_000_000 / terms).clamp(1, 1000), || {
            let output = Output::new(bytemuck::cast_slice_mut(&mut output.words[output.first..]));
            let scratch = &mut *scratch;
            let call = Call { inputs, output, scratch, threads, epilogue: None, should_stop: None };
            assert_eq!(plans.next().map(|plan| plan.run(call)), Some(Ok(())));
        });
        println!("{:10.3} us {:6.1} GFLOP/s", nanos / 1e3, 2.0 * terms as f64 / nanos);
    }
}

/// Prints how long one plan took to make, with its packing.
fn copies<P>(weights: usize, plan: impl Fn() -> Result<P, Error>) -> Result<Vec<P>, Error> {
    let start = Instant::now();
    let count = if weights > 1 << 18 { (12 << 20) / weights + 1 } else { 1 };
    let plans = (0..count).map(|_| plan()).collect();
    print!("pack {:6} us", start.elapsed().as_micros() / count as u128);
    plans
}

/// Words of which `first` starts a cache line.
struct Lines {
    words: Vec<f32>,
    first: usize,
}

impl Lines {
    fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(&self.words[self.first..])
    }
}

fn filled(element: ElementType, len: usize) -> Lines {
    let words = Vec::from_iter(
        (0..len * element.size() / 4 + 17).map(|index| (index % 1021) as f32 / 256.0 + 0.1),
    );
    Lines { first: words.as_ptr().align_offset(64), words }
}

fn blocks(routine: impl Fn(*mut u8, *const u8, usize)) {
    let mut to = filled(F32, 256);
    let from = filled(F32, 256);
    let to = to.words[to.first..].as_mut_ptr().cast();
    let from = from.bytes().as_ptr();
    let [one, few, full] =
        [1, 5, 256].map(|len| least_nanos(200, || routine(to, from, black_box(len))));
    println!("1: {one:.1} ns, 5: {few:.1} ns, 256: {:.3} ns each", full / 256.0);
}

fn least_nanos(repeats: usize, mut body: impl FnMut()) -> f64 {
    let burst = Instant::now();
    let mut least = Duration::MAX;
    while burst.elapsed() < Duration::from_millis(25).max(least.min(Duration::from_millis(50)) * 5)
    {
        let start = Instant::now();
        (0..repeats).for_each(|_| body());
        least = least.min(start.elapsed());
    }
    least.as_nanos() as f64 / repeats as f64
}
