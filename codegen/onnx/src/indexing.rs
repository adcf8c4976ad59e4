//! Gathers and scatters, as GatherND and ScatterND of whole index tuples.

use tenon_ir::{ElementType, Elementwise, OpId};

use crate::graph::{Name, string};
use crate::{Exporter, Result, refuse};

impl Exporter<'_> {
    pub(crate) fn gather(&self, id: OpId, operands: &[Name], follows: &[Option<usize>]) -> Name {
        self.g.node("GatherND", &[&operands[0], &self.tuples(id, &operands[1..], follows)])
    }

    pub(crate) fn scatter(
        &self,
        id: OpId,
        operands: &[Name],
        follows: &[Option<usize>],
        combine: Option<Elementwise>,
    ) -> Result<Name> {
        let element = self.element(id, 0)?;
        let reduction = match combine {
            None => "none",
            Some(combine @ (Elementwise::Add | Elementwise::Mul | Elementwise::Min | Elementwise::Max))
                if !matches!(element, ElementType::Bool | ElementType::U64) =>
            {
                combine.mnemonic()
            }
            Some(combine) => return refuse(format!("a scatter that combines {element} with {}", combine.mnemonic())),
        };
        let inputs = [&operands[0], &self.tuples(id, &operands[2..], follows), &operands[1]];
        self.wrapped(&self.g.with("ScatterND", &inputs, vec![string("reduction", reduction)]), element)
    }

    /// For each point of the indices' shape, its position along every axis of the data.
    fn tuples(&self, id: OpId, indices: &[Name], follows: &[Option<usize>]) -> Name {
        let (g, first) = (&self.g, &indices[0]);
        let rank = self.func.operands(id).last().and_then(|&index| self.func.ty(index).rank()).unwrap_or(0) as i64;
        let (space, mut given) = (g.node("Shape", &[first]), indices.iter());
        let along = |axis: i64| {
            let line = g.node(
                "Reshape",
                &[
                    &g.iota(&g.dim(first, axis)),
                    &g.indices((axis..rank).map(|later| if later == axis { 0 } else { 1 })),
                ],
            );
            g.node("Expand", &[&line, &space])
        };
        let column = |axis: &Option<usize>| axis.map(|axis| along(axis as i64)).or_else(|| given.next().cloned());
        let columns: Vec<_> = follows.iter().filter_map(column).map(|column| g.unsqueeze(&column, [rank])).collect();
        g.concat(&columns, rank)
    }
}
