//! The tables of an ensemble, read in place. `None` always means that they are malformed.
#![allow(unsafe_code)]

use std::ops::Add;

use bytemuck::{Pod, Zeroable};

/// An element of an input, which may lie at any address.
#[derive(Clone, Copy)]
#[repr(C, packed)]
pub(super) struct Unaligned<T: Copy>(T);

// SAFETY: it has the bytes of a `T`, and no others.
unsafe impl<T: Pod> Zeroable for Unaligned<T> {}
// SAFETY: as above.
unsafe impl<T: Pod> Pod for Unaligned<T> {}

impl<T: Copy> Unaligned<T> {
    #[inline(always)]
    pub fn get(self) -> T {
        self.0
    }
}

/// An unsigned integer that nodes test.
pub(super) trait Key: Pod + Eq + Sync {
    /// The type of a node's fields.
    type Field: Pod + Into<u64> + Sync;

    /// The low bits of a number.
    fn truncate(number: u64) -> Self;

    fn widen(self) -> usize;

    /// Whether it is none of the `span + 1` keys from `first` on.
    fn is_outside(self, first: Self, span: Self) -> bool;

    /// `next`, or the position after that if the key [is outside](Self::is_outside), in the form
    /// that is shortest on vectors.
    fn step_in_lane(self, first: Self, span: Self, next: Self) -> Self;
}

macro_rules! keys {
    ($($key:ty, $signed:ty, $field:ty;)*) => {$(
        impl Key for $key {
            type Field = $field;

            #[inline(always)]
            fn truncate(number: u64) -> Self {
                number as Self
            }

            #[inline(always)]
            fn widen(self) -> usize {
                self as usize
            }

            #[inline(always)]
            fn is_outside(self, first: Self, span: Self) -> bool {
                self.wrapping_sub(first) > span
            }

            #[inline(always)]
            fn step_in_lane(self, first: Self, span: Self, next: Self) -> Self {
                // Before AVX-512, x86 compares only signed lanes.
                let sign = <$signed>::MIN.cast_unsigned();
                let offset = self.wrapping_sub(first ^ sign).cast_signed();
                next.wrapping_add((offset > (span ^ sign).cast_signed()).into())
            }
        }
    )*};
}

keys! {
    u8, i8, u16;
    u32, i32, u32;
    u64, i64, u64;
}

/// What leaves hold.
pub(super) trait Weight: Pod + PartialOrd + Add<Output = Self> + Sync {
    const LEAST: Self;
}

impl Weight for f32 {
    const LEAST: Self = Self::NEG_INFINITY;
}

impl Weight for f64 {
    const LEAST: Self = Self::NEG_INFINITY;
}

/// A row of the table of trees.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Tree {
    pub first_node: u32,
    pub node_count: u32,
    pub depth: u32,
    pub first_leaf: u32,
    pub first_target: u32,
}

// SAFETY: it is five integers of one size.
unsafe impl Zeroable for Tree {}
// SAFETY: as above.
unsafe impl Pod for Tree {}

/// A row of the table of nodes.
pub(super) type NodeRow<K> = [Unaligned<<K as Key>::Field>; 4];

/// A node's fields, of which the compiler loads only those that are used.
pub(super) struct Node<K> {
    pub column: usize,
    pub first: K,
    pub span: K,
    pub next: usize,
    /// What a leaf has in place of `first`.
    pub leaf: usize,
}

impl<K: Key> Node<K> {
    #[inline(always)]
    pub fn read([column, first, span, next]: &NodeRow<K>) -> Self {
        Self {
            column: column.get().into() as usize,
            first: K::truncate(first.get().into()),
            span: K::truncate(span.get().into()),
            next: next.get().into() as usize,
            leaf: first.get().into() as usize,
        }
    }

    /// Where a walk with this key goes from here.
    #[inline(always)]
    pub fn step(&self, key: K) -> usize {
        self.next.wrapping_add(key.is_outside(self.first, self.span).into())
    }
}

pub(super) struct Tables<'a, K: Key, W: Weight> {
    pub trees: &'a [Unaligned<Tree>],
    pub nodes: &'a [NodeRow<K>],
    pub weights: &'a [Unaligned<W>],
    /// The weights of a leaf.
    pub width: usize,
    pub keeps_maximum: bool,
}

impl<'a, K: Key, W: Weight> Tables<'a, K, W> {
    #[inline]
    pub fn nodes_of(&self, tree: &Tree) -> Option<&'a [NodeRow<K>]> {
        self.nodes.get(tree.first_node as usize..)?.get(..tree.node_count as usize)
    }

    /// Whether each leaf adds one weight to one target, as in all gradient boosting.
    #[inline]
    pub fn adds_single_weights(&self) -> bool {
        self.width == 1 && !self.keeps_maximum
    }

    /// The weight of a leaf that has only one.
    #[inline(always)]
    pub fn single_weight(&self, tree: &Tree, leaf: &NodeRow<K>) -> Option<W> {
        let row = Node::<K>::read(leaf).leaf.wrapping_add(tree.first_leaf as usize);
        Some(self.weights.get(row)?.get())
    }

    /// Combines the weights of a leaf into one row's scores.
    #[inline(always)]
    pub fn add_leaf(&self, tree: &Tree, leaf: &NodeRow<K>, scores: &mut [W]) -> Option<()> {
        let row = Node::<K>::read(leaf).leaf.wrapping_add(tree.first_leaf as usize);
        let weights = self.weights.get(row.checked_mul(self.width)?..)?.get(..self.width)?;
        let scores = scores.get_mut(tree.first_target as usize..)?.get_mut(..self.width)?;
        if self.keeps_maximum {
            for (score, weight) in scores.iter_mut().zip(weights) {
                *score = if weight.get() > *score { weight.get() } else { *score };
            }
        } else {
            for (score, weight) in scores.iter_mut().zip(weights) {
                *score = *score + weight.get();
            }
        }
        Some(())
    }

    /// Combines into each row's `targets` scores the leaf at its position among a tree's `nodes`.
    pub fn add_leaves(
        &self,
        tree: &Tree,
        nodes: &[NodeRow<K>],
        positions: &[u32],
        scores: &mut [W],
        targets: usize,
    ) -> Option<()> {
        if !self.adds_single_weights() {
            for (scores, &position) in scores.chunks_exact_mut(targets).zip(positions) {
                self.add_leaf(tree, nodes.get(position as usize)?, scores)?;
            }
            return Some(());
        }
        let target = Some(tree.first_target as usize).filter(|&target| target < targets)?;
        for (scores, &position) in scores.chunks_exact_mut(targets).zip(positions) {
            let weight = self.single_weight(tree, nodes.get(position as usize)?)?;
            scores[target] = scores[target] + weight;
        }
        Some(())
    }
}
