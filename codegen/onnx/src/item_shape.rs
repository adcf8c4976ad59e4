//! What is known of the shape of a list's items, as a value in the exported model.
//!
//! It is a vector of fixed length: the rank, and then [`MAX_ITEM_RANK`] extents. Whatever is
//! unknown, or beyond the rank, is -1. So shapes of any two ranks can be compared element by
//! element, without a branch.

use tenon_ir::{ElementType, TensorType, Type};

use crate::graph::{Graphs, Name};

pub(crate) const MAX_ITEM_RANK: usize = 8;

const LENGTH: usize = 1 + MAX_ITEM_RANK;
const UNKNOWN: i64 = -1;

pub(crate) struct ItemShape<'g> {
    g: &'g Graphs,
    vector: Name,
}

impl<'g> ItemShape<'g> {
    /// The type of the vector.
    pub(crate) fn ty() -> Type {
        TensorType::fixed(ElementType::I64, &[LENGTH as i64]).into()
    }

    pub(crate) fn from_vector(g: &'g Graphs, vector: Name) -> Self {
        Self { g, vector }
    }

    pub(crate) fn into_vector(self) -> Name {
        self.vector
    }

    pub(crate) fn unknown(g: &'g Graphs) -> Self {
        Self::from_vector(g, g.indices([UNKNOWN; LENGTH]))
    }

    /// From an operand of a list op, which may be left out, and in which any negative extent is
    /// unknown.
    pub(crate) fn from_partial(g: &'g Graphs, partial: Option<&Name>) -> Self {
        let Some(partial) = partial else {
            return Self::unknown(g);
        };
        let is_unknown = g.node("Less", &[partial, &g.index(0)]);
        Self::from_extents(g, g.node("Where", &[&is_unknown, &g.index(UNKNOWN), partial]))
    }

    pub(crate) fn of(g: &'g Graphs, item: &Name) -> Self {
        Self::from_extents(g, g.node("Shape", &[item]))
    }

    fn from_extents(g: &'g Graphs, extents: Name) -> Self {
        let padded = g.concat(
            &[g.node("Shape", &[&extents]), extents, g.indices([UNKNOWN; MAX_ITEM_RANK])],
            0,
        );
        Self::from_vector(
            g,
            g.node("Slice", &[&padded, &g.indices([0]), &g.indices([LENGTH as i64])]),
        )
    }

    /// An empty tensor that holds this in its shape, so that it can go into a sequence of any
    /// element type.
    pub(crate) fn to_header(&self, element: ElementType) -> Name {
        let g = self.g;
        let extents = g.node("Sub", &[&self.vector, &g.index(UNKNOWN)]);
        g.zeros(element, &g.concat(&[g.indices([0]), extents], 0))
    }

    pub(crate) fn from_header(g: &'g Graphs, header: &Name) -> Self {
        let extents = g.node(
            "Slice",
            &[&g.node("Shape", &[header]), &g.indices([1]), &g.indices([1 + LENGTH as i64])],
        );
        Self::from_vector(g, g.node("Add", &[&extents, &g.index(UNKNOWN)]))
    }

    /// One extent, or -1.
    pub(crate) fn extent(&self, axis: usize) -> Name {
        if axis < MAX_ITEM_RANK { self.entry(1 + axis) } else { self.g.index(UNKNOWN) }
    }

    /// The same, with the extent of one axis known to be 0.
    pub(crate) fn emptied(&self, axis: usize) -> Self {
        let g = self.g;
        let factors = g.indices((0..LENGTH).map(|entry| i64::from(entry != 1 + axis)));
        Self::from_vector(g, g.node("Mul", &[&self.vector, &factors]))
    }

    /// Whether `other` has all that is known here.
    pub(crate) fn admits(&self, other: &Self) -> Name {
        let g = self.g;
        let is_met = g.node(
            "Or",
            &[&self.is_unknown(&self.vector), &g.node("Equal", &[&self.vector, &other.vector])],
        );
        g.none_of(&g.node("Not", &[&is_met]))
    }

    /// Takes what is unknown here from `other`, unless that has another rank.
    pub(crate) fn refined_by(&self, other: &Self) -> Self {
        let g = self.g;
        let is_compatible =
            g.node("Or", &[&self.is_unknown(&self.rank()), &self.has_rank_of(other)]);
        let is_taken = g.node("And", &[&is_compatible, &self.is_unknown(&self.vector)]);
        Self::from_vector(g, g.node("Where", &[&is_taken, &other.vector, &self.vector]))
    }

    /// What both agree on, which is nothing if their ranks differ.
    pub(crate) fn shared_with(&self, other: &Self) -> Self {
        let g = self.g;
        let agree = g.node(
            "And",
            &[&self.has_rank_of(other), &g.node("Equal", &[&self.vector, &other.vector])],
        );
        Self::from_vector(g, g.node("Where", &[&agree, &self.vector, &g.index(UNKNOWN)]))
    }

    /// The extents. The run fails unless all of them are known.
    pub(crate) fn known_extents(&self) -> Name {
        let g = self.g;
        let end = g.pack([&g.node("Add", &[&self.rank(), &g.index(1)])]);
        let extents = g.node("Slice", &[&self.vector, &g.indices([1]), &end]);
        let has_rank = g.node("Not", &[&self.is_unknown(&self.rank())]);
        let is_known = g.node("And", &[&has_rank, &g.none_of(&self.is_unknown(&extents))]);
        g.assert(&is_known, "the shape of the list's items is unknown");
        extents
    }

    fn entry(&self, position: usize) -> Name {
        self.g.node("Gather", &[&self.vector, &self.g.index(position as i64)])
    }

    fn rank(&self) -> Name {
        self.entry(0)
    }

    fn has_rank_of(&self, other: &Self) -> Name {
        self.g.node("Equal", &[&self.rank(), &other.rank()])
    }

    fn is_unknown(&self, entries: &Name) -> Name {
        self.g.node("Equal", &[entries, &self.g.index(UNKNOWN)])
    }
}
