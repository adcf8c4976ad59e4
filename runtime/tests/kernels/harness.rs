//! Random strided operands, and a runner that checks what every plan promises.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::Mutex;

use fastrand::Rng;
use tenon_element::ElementType;
use tenon_runtime::kernels::{Call, MAX_UNCUT_COLUMNS, Output, Plan};
use tenon_runtime::threads::Threads;

pub fn encode(element: ElementType, value: f64) -> Vec<u8> {
    match element {
        ElementType::F32 => (value as f32).to_le_bytes().to_vec(),
        ElementType::F64 => value.to_le_bytes().to_vec(),
        _ => (value as i64).to_le_bytes()[..element.size()].to_vec(),
    }
}

pub fn floats(bytes: &[u8]) -> Vec<f32> {
    bytemuck::pod_collect_to_vec(bytes)
}

/// Every index of a shape, in row-major order.
pub fn indices(shape: &[usize]) -> Vec<Vec<usize>> {
    shape.iter().fold(vec![vec![]], |prefixes, &extent| {
        prefixes
            .iter()
            .flat_map(|prefix| (0..extent).map(move |index| [prefix, &[index][..]].concat()))
            .collect()
    })
}

pub struct View {
    /// In row-major order.
    pub values: Vec<f64>,
    pub strides: Vec<isize>,
    pub bytes: Box<[u8]>,
}

impl View {
    /// Lays out axes from the last of `order` to the first. `spread` multiplies a stride, to leave
    /// gaps, reverse or broadcast. Gaps hold NaN.
    pub fn new(
        element: ElementType,
        shape: &[usize],
        order: &[usize],
        spread: &[isize],
        mut value: impl FnMut() -> f64,
    ) -> Self {
        let mut strides = vec![0; shape.len()];
        let mut len = 1;
        let mut first = 0;
        for &axis in order.iter().rev() {
            strides[axis] = len as isize * spread[axis];
            let reach = shape[axis].saturating_sub(1) * strides[axis].unsigned_abs();
            first += if spread[axis] < 0 { reach as isize } else { 0 };
            len += reach;
        }
        let offsets = shape.iter().zip(&strides).fold(vec![first], |offsets, (&extent, stride)| {
            offsets
                .iter()
                .flat_map(|offset| (0..extent as isize).map(move |index| offset + index * stride))
                .collect()
        });
        let mut memory = vec![None; len];
        let values = offsets
            .into_iter()
            .map(|offset| *memory[offset as usize].get_or_insert_with(&mut value))
            .collect();
        let bytes = memory
            .into_iter()
            .flat_map(|value| encode(element, value.unwrap_or(f64::NAN)))
            .collect();
        Self { values, strides, bytes }
    }

    pub fn contiguous(element: ElementType, shape: &[usize], value: impl FnMut() -> f64) -> Self {
        Self::new(element, shape, &Vec::from_iter(0..shape.len()), &vec![1; shape.len()], value)
    }

    /// Another function of the elements of a contiguous view.
    pub fn map(&self, element: ElementType, function: impl Fn(f64) -> f64) -> Self {
        let values: Vec<_> = self.values.iter().map(|&value| function(value)).collect();
        let bytes = values.iter().flat_map(|&value| encode(element, value)).collect();
        Self { values, strides: self.strides.clone(), bytes }
    }

    /// Integers whose sums of products are exact in any order, in a random layout.
    pub fn random(rng: &mut Rng, element: ElementType, shape: &[usize]) -> Self {
        let mut order = Vec::from_iter(0..shape.len());
        match rng.usize(..4) {
            0 => rng.shuffle(&mut order),
            1 => order.swap(shape.len() - 2, shape.len() - 1),
            _ => {}
        }
        let spread: Vec<_> =
            shape.iter().map(|_| *[0, -1, 2].get(rng.usize(..20)).unwrap_or(&1)).collect();
        Self::new(element, shape, &order, &spread, || integer(rng, element))
    }
}

pub fn integer(rng: &mut Rng, element: ElementType) -> f64 {
    let (low, high) =
        element.integer_range().map_or((-8, 8), |(low, high)| (low.max(-999), high.min(999)));
    rng.i128(low..=high) as f64
}

/// A plan with its operands.
pub struct Case<'a> {
    pub plan: &'a dyn Plan,
    pub operands: [&'a [u8]; 2],
    /// The rows, the columns and the element size of the output.
    pub output: [usize; 3],
    /// The plan's, if its output is some columns of a wider matrix.
    pub row_pitch: Option<usize>,
}

impl Case<'_> {
    /// The output, which must be the same on one thread and on several.
    pub fn result(&self) -> Vec<u8> {
        let alone = self.result_on(&Threads::default());
        assert!(alone == self.result_on(&Threads::new(3)), "the result depends on the threads");
        alone
    }

    /// Checks that the epilogue sees each element once, when it is final, and that nothing is
    /// written out of bounds or between the rows.
    fn result_on(&self, threads: &Threads) -> Vec<u8> {
        const MARGIN: usize = 259;
        let [rows, columns, size] = self.output;
        let scratch_bytes = self.plan.needs().scratch_bytes(threads);
        let pitch = self.row_pitch.unwrap_or(columns);
        let len = rows * pitch * size;
        let mut memory = vec![0xff_u8; len + scratch_bytes + 3 * MARGIN];
        let start = memory.as_mut_ptr().wrapping_add(MARGIN);
        let address = start.expose_provenance();
        let seen = Mutex::new(vec![None; len]);
        let epilogue = |worker: usize, rows: Range<usize>, block: Range<usize>, _| {
            assert!(
                worker < threads.count()
                    && block.end <= columns
                    && !block.is_empty()
                    && !rows.is_empty()
            );
            assert!(columns > MAX_UNCUT_COLUMNS || block.len() == columns, "a short row was cut");
            let mut seen = seen.lock().unwrap();
            for at in rows.flat_map(|row| {
                (row * pitch + block.start) * size..(row * pitch + block.end) * size
            }) {
                // SAFETY: the byte is in the block that the epilogue was given.
                let byte = unsafe { *std::ptr::with_exposed_provenance::<u8>(address + at) };
                assert_eq!(seen[at].replace(byte), None, "an element was finished twice");
            }
        };
        // SAFETY: the output and the scratch are disjoint parts of `memory`.
        let (output, scratch) = unsafe {
            let scratch = start.add(len + MARGIN).cast::<MaybeUninit<u8>>();
            (
                Output::from_raw_parts(start, len),
                std::slice::from_raw_parts_mut(scratch, scratch_bytes),
            )
        };
        let epilogue = Some(&epilogue as _);
        self.plan
            .run(Call {
                inputs: &self.operands,
                output,
                scratch,
                threads,
                epilogue,
                should_stop: None,
            })
            .unwrap();
        for margin in [0, MARGIN + len, memory.len() - MARGIN] {
            assert_eq!(memory[margin..][..MARGIN], [0xff; MARGIN], "a write out of bounds");
        }
        let mut result = Vec::new();
        for (at, seen) in seen.into_inner().unwrap().into_iter().enumerate() {
            let byte = memory[MARGIN + at];
            if at / size % pitch < columns {
                assert_eq!(seen, Some(byte), "the epilogue came early");
                result.push(byte);
            } else {
                assert_eq!(byte, 0xff, "a write between the rows");
            }
        }
        result
    }
}

/// A call with no epilogue, no scratch and no way to stop.
pub fn plain_call<'a>(
    inputs: &'a [&'a [u8]],
    output: &'a mut [u8],
    threads: &'a Threads,
) -> Call<'a> {
    let output = Output::new(output);
    Call { inputs, output, scratch: &mut [], threads, epilogue: None, should_stop: None }
}
