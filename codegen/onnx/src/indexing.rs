//! Gathers and scatters, as GatherND and ScatterND of whole index tuples.

use tenon_ir::{ElementType, Elementwise, OpId};

use crate::graph::{Name, string};
use crate::{Exporter, Result, refuse};

impl Exporter<'_> {
    pub(crate) fn gather(
        &self,
        id: OpId,
        operands: &[Name],
        follows: &[Option<usize>],
        wrap: bool,
    ) -> Name {
        self.g.node("GatherND", &[&operands[0], &self.tuples(id, &operands[1..], follows, wrap)])
    }

    pub(crate) fn scatter(
        &self,
        id: OpId,
        operands: &[Name],
        follows: &[Option<usize>],
        wrap: bool,
        combine: Option<Elementwise>,
    ) -> Result<Name> {
        let element = self.element(id, 0)?;
        let reduction = match combine {
            None => "none",
            Some(
                combine @ (Elementwise::Add
                | Elementwise::Mul
                | Elementwise::Min
                | Elementwise::Max),
            ) if !matches!(element, ElementType::Bool | ElementType::U64) => combine.mnemonic(),
            Some(combine) => {
                return refuse(format!(
                    "a scatter that combines {element} with {}",
                    combine.mnemonic()
                ));
            }
        };
        let g = &self.g;
        let tuples = self.tuples(id, &operands[2..], follows, wrap);
        let scattered = |x: &Name, updates: &Name, reduction| {
            g.with("ScatterND", &[x, &tuples, updates], vec![string("reduction", reduction)])
        };
        let result = scattered(&operands[0], &operands[1], reduction);
        if !element.is_float() || !matches!(combine, Some(Elementwise::Min | Elementwise::Max)) {
            return self.wrapped(&result, element);
        }
        // ONNX leaves open what becomes of NaN.
        let nan_marks = |x: &Name| g.cast(&g.node("IsNaN", &[x]), ElementType::I32);
        let has_nan = g.cast(
            &scattered(&nan_marks(&operands[0]), &nan_marks(&operands[1]), "max"),
            ElementType::Bool,
        );
        Ok(g.node("Where", &[&has_nan, &g.scalar(element, f64::NAN), &result]))
    }

    /// For each point of the indices' shape, its position along every axis of the data.
    fn tuples(&self, id: OpId, indices: &[Name], follows: &[Option<usize>], wrap: bool) -> Name {
        let g = &self.g;
        let first = &indices[0];
        let rank = self.rank(id, self.func.operands(id).len() - 1) as i64;
        let space = g.node("Shape", &[first]);
        let mut given = indices.iter();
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
        let column = |axis: &Option<usize>| {
            axis.map(|axis| along(axis as i64)).or_else(|| given.next().cloned())
        };
        let columns: Vec<_> =
            follows.iter().filter_map(column).map(|column| g.unsqueeze(&column, [rank])).collect();
        let tuples = g.concat(&columns, rank);
        if wrap { tuples } else { g.without_wrapping(&tuples) }
    }
}
