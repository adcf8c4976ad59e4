//! Reads the inputs of one *problem*: an entry of the batch and a key head.
//!
//! All `unsafe` here rests on two facts: the run's memory meets the plan's needs, and each index is
//! checked against the plan's extents.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ops::Range;

use super::plan::{Attention, BIAS, ENDS, FILL, FLOAT, MASK, QUERY, STARTS};
use super::vectors::{load, prefetch_floats};
use crate::kernels::Error;
use crate::kernels::micro::StridedMatrix;
use crate::kernels::pacer::Pacer;
use crate::kernels::plan::Run;
use crate::simd::{Floats, Isa, MAX_LANES, Mask, Words};

/// The elements of an input along its last axis. They need not be aligned.
#[derive(Clone, Copy)]
pub(super) struct Line<'a, T> {
    start: *const u8,
    step: isize,
    len: usize,
    memory: PhantomData<&'a T>,
}

impl<T: Copy> Line<'_, T> {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn get(&self, at: usize) -> T {
        // SAFETY: the element is within the line.
        unsafe { self.address(at, 1).cast::<T>().read_unaligned() }
    }

    /// Its one value, if it is broadcast.
    #[inline(always)]
    pub fn uniform(&self) -> Option<T> {
        (self.step == 0 && self.len > 0).then(|| self.get(0))
    }

    #[inline(always)]
    fn address(&self, at: usize, len: usize) -> *const u8 {
        assert!(at + len <= self.len);
        self.start.wrapping_offset(at as isize * self.step)
    }
}

impl Line<'_, f32> {
    /// `len` elements, from one to a vector's worth. The other lanes are zero, or repeat one.
    #[inline(always)]
    pub fn load<S: Isa>(&self, simd: S, at: usize, len: usize) -> Floats<S> {
        if self.step == FLOAT as isize {
            // SAFETY: the elements are within the line, and contiguous.
            return unsafe { load(simd, self.address(at, len), len) };
        }
        if let Some(value) = self.uniform() {
            return Floats::splat(simd, value);
        }
        Floats::from_slice(simd, &self.gather(at, len))
    }

    /// Starts to fetch it, if it is contiguous.
    #[inline(always)]
    pub fn prefetch(&self) {
        if self.step == FLOAT as isize {
            prefetch_floats(self.start, self.len);
        }
    }

    #[cold]
    fn gather(&self, at: usize, len: usize) -> [f32; MAX_LANES] {
        std::array::from_fn(|lane| if lane < len { self.get(at + lane) } else { 0.0 })
    }
}

impl<'a> Line<'a, u8> {
    pub fn as_slice(&self) -> Option<&'a [u8]> {
        // SAFETY: the bytes are contiguous, and nothing writes to an input.
        (self.step == 1 && self.len > 0)
            .then(|| unsafe { std::slice::from_raw_parts(self.start, self.len) })
    }

    /// Which of `len` booleans are false, from one to a vector's worth.
    #[inline(always)]
    pub fn are_false<S: Isa>(&self, simd: S, at: usize, len: usize) -> Mask<S> {
        let mut words = [0_u32; MAX_LANES];
        if let Some(bytes) = self.as_slice() {
            for (word, &byte) in words.iter_mut().zip(&bytes[at..at + len]) {
                *word = byte.into();
            }
        } else {
            for (lane, word) in words[..len].iter_mut().enumerate() {
                *word = self.get(at + lane).into();
            }
        }
        // SAFETY: the array is as long as any vector.
        unsafe { Words::load(simd, words.as_ptr().cast()) }.equal(0)
    }
}

/// What was last found out about a line of one input. Most of those serve many rows.
pub(super) struct LastLine<T>(Option<(*const u8, T)>);

impl<T> LastLine<T> {
    pub const NONE: Self = Self(None);

    /// What `study` makes of a line, which is charged to the pacer if it is new.
    #[inline(always)]
    pub fn about<E>(
        &mut self,
        line: &Line<E>,
        pacer: &mut Pacer,
        study: impl FnOnce() -> T,
    ) -> Result<&T, Error> {
        if self.0.as_ref().is_none_or(|&(start, _)| start != line.start) {
            pacer.spend(if line.step == 0 { 1 } else { line.len })?;
            self.0 = Some((line.start, study()));
        }
        Ok(&self.0.as_ref().expect("it has just been made").1)
    }
}

/// What the inputs hold for one query of one head.
pub(super) struct RowInputs<'a> {
    pub query: Line<'a, f32>,
    pub bias: Line<'a, f32>,
    pub fill: Line<'a, f32>,
    pub mask: Line<'a, u8>,
    /// Within the keys, and not reversed.
    pub window: Range<usize>,
    /// The position of its result among the rows of the output.
    pub output_row: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Problem<'a> {
    pub plan: &'a Attention,
    pub run: &'a Run<'a>,
    batch: usize,
    key_head: usize,
}

impl<'a> Problem<'a> {
    /// The run must be for this plan.
    pub fn new(plan: &'a Attention, run: &'a Run<'a>, number: usize) -> Self {
        assert!(number < plan.problems());
        Self { plan, run, batch: number / plan.key_heads, key_head: number % plan.key_heads }
    }

    pub fn next(&self) -> Option<Self> {
        let number = self.batch * self.plan.key_heads + self.key_head + 1;
        (number < self.plan.problems()).then(|| Self::new(self.plan, self.run, number))
    }

    /// The scale or the soft cap.
    pub fn scalar(&self, input: usize) -> f32 {
        self.line(input, 0, 0, 1).get(0)
    }

    /// Visits some rows in order. The heads of a query are neighbouring rows, so that a block's rows
    /// have similar windows.
    #[inline(always)]
    pub fn for_each_row(
        &self,
        rows: Range<usize>,
        mut visit: impl FnMut(RowInputs<'a>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        assert!(rows.end <= self.plan.rows);
        let sharing_heads = self.plan.sharing_heads;
        let mut query = rows.start / sharing_heads;
        let mut member = rows.start % sharing_heads;
        // Counting spares each row a division.
        for _ in rows {
            visit(self.row(self.key_head * sharing_heads + member, query))?;
            member += 1;
            if member == sharing_heads {
                member = 0;
                query += 1;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn row(&self, head: usize, query: usize) -> RowInputs<'a> {
        let Attention { heads, queries, keys, size, .. } = *self.plan;
        let start = self.bound(STARTS, head, query);
        let end = self.bound(ENDS, head, query);
        RowInputs {
            query: self.line(QUERY, head, query, size),
            bias: self.line(BIAS, head, query, keys),
            fill: self.line(FILL, head, query, keys),
            mask: self.line(MASK, head, query, keys),
            window: start..end.max(start),
            output_row: (self.batch * queries + query) * heads + head,
        }
    }

    /// One end of a row's window, as `input` says, within the keys.
    #[inline(always)]
    fn bound(&self, input: usize, head: usize, query: usize) -> usize {
        let given = self.line::<i64>(input, head, query, 1).get(0);
        self.plan.keys.min(given.max(0) as usize)
    }

    /// The query of one of the [rows](Self::for_each_row).
    #[inline(always)]
    pub fn query(&self, row: usize) -> Line<'a, f32> {
        let Attention { sharing_heads, rows, size, .. } = *self.plan;
        assert!(row < rows);
        self.line(
            QUERY,
            self.key_head * sharing_heads + row % sharing_heads,
            row / sharing_heads,
            size,
        )
    }

    /// One key or one value, as `input` says.
    #[inline(always)]
    pub fn entry(&self, input: usize, key: usize) -> Line<'a, f32> {
        assert!(key < self.plan.keys);
        self.line(input, self.key_head, key, self.plan.entry_size(input))
    }

    /// Some keys or values, as rows.
    pub fn matrix(&self, input: usize, keys: &Range<usize>) -> StridedMatrix {
        assert!(keys.end <= self.plan.keys);
        let first = self.entry(input, keys.start);
        StridedMatrix {
            start: first.start,
            rows: keys.len(),
            columns: first.len,
            row_step: self.plan.steps[input][2],
            column_step: first.step,
        }
    }

    #[inline(always)]
    fn line<T>(&self, input: usize, head: usize, row: usize, len: usize) -> Line<'a, T> {
        let [batch_step, head_step, row_step, step] = self.plan.steps[input];
        let offset =
            self.batch as isize * batch_step + head as isize * head_step + row as isize * row_step;
        Line {
            start: self.run.input(input).wrapping_offset(offset),
            step,
            len,
            memory: PhantomData,
        }
    }
}
