//! Einstein summation, as matrix products of the operands taken from left to right.

use std::collections::BTreeMap;

use tenon_ir::build::{Builder, Result, Val};
use tenon_ir::ensure;

const ELLIPSIS: &str = "...";

/// The name of an axis. Those that `...` stands for are numbered up to -1, and sort first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Label {
    Elided(isize),
    Letter(char),
}

impl Label {
    fn is_elided(self) -> bool {
        matches!(self, Self::Elided(_))
    }
}

/// A tensor with a label for each axis.
struct Term<'b> {
    x: Val<'b>,
    labels: Vec<Label>,
}

/// NumPy's `einsum`, with an explicit or an implicit output. An extent of 1 broadcasts.
pub fn einsum<'b>(b: &'b Builder, equation: &str, operands: &[Val<'b>]) -> Result<Val<'b>> {
    let equation = equation.replace(' ', "");
    let (inputs, output) = match equation.split_once("->") {
        Some((inputs, output)) => (inputs, Some(output)),
        None => (&*equation, None),
    };
    ensure!(
        inputs.split(',').count() == operands.len(),
        "{equation:?} is not for {} operands",
        operands.len()
    );
    let mut terms = Vec::new();
    for (text, x) in inputs.split(',').zip(operands) {
        terms.push(Term::parse(text, x.promoted())?);
    }
    let output = output_labels(output, &terms)?;
    let mut terms = align(b, terms)?;

    let mut product = terms.remove(0);
    while !terms.is_empty() {
        let next = terms.remove(0);
        let needed_later: Vec<_> =
            terms.iter().flat_map(|term| &term.labels).chain(&output).copied().collect();
        product = product.times(next, &needed_later);
    }
    Ok(product.summed_to(&output).ordered(&output).cast(operands[0].element()?))
}

/// Gives each label one extent, and one axis in each term that has it.
fn align<'b>(b: &'b Builder, terms: Vec<Term<'b>>) -> Result<Vec<Term<'b>>> {
    let mut extents = BTreeMap::new();
    for term in &terms {
        for (&label, &extent) in term.labels.iter().zip(term.x.dims()?.iter()) {
            let known = extents.entry(label).or_insert(extent);
            *known = b.broadcast_extents(&[*known], &[extent])[0];
        }
    }
    let mut aligned = Vec::new();
    for Term { x, labels } in terms {
        let sizes: Vec<_> = labels.iter().map(|label| extents[label]).collect();
        aligned.push(Term { x: x.broadcast(&sizes), labels }.diagonal());
    }
    Ok(aligned)
}

impl<'b> Term<'b> {
    fn parse(text: &str, x: Val<'b>) -> Result<Self> {
        let rank = x.rank()?;
        // If the term has an ellipsis, that stands for the axes that its letters leave over.
        let elided = (rank + ELLIPSIS.len()).saturating_sub(text.len());
        let labels = parse_labels(text, elided)?;
        ensure!(labels.len() == rank, "the term {text:?} does not fit {}", x.ty());
        Ok(Self { x, labels })
    }

    fn axis(&self, label: &Label) -> Option<usize> {
        self.labels.iter().position(|own| own == label)
    }

    fn labels_where(&self, accept: impl Fn(&Label) -> bool) -> Vec<Label> {
        self.labels.iter().copied().filter(accept).collect()
    }

    fn extents(&self, labels: &[Label]) -> Vec<Val<'b>> {
        labels.iter().filter_map(|label| self.axis(label)).map(|axis| self.x.dim(axis)).collect()
    }

    /// Merges the axes that share a label.
    fn diagonal(self) -> Self {
        // The first axis with a label follows the result's axis. Any other is indexed by it.
        let mut labels = Vec::new();
        let mut follows = Vec::new();
        let mut repeats = Vec::new();
        for &label in &self.labels {
            if let Some(merged) = labels.iter().position(|&earlier| earlier == label) {
                follows.push(None);
                repeats.push(merged);
            } else {
                follows.push(Some(labels.len()));
                labels.push(label);
            }
        }
        if repeats.is_empty() {
            return self;
        }
        let space = self.extents(&labels);
        let indices: Vec<_> =
            repeats.into_iter().map(|axis| self.x.builder().positions(&space, axis)).collect();
        Self { x: self.x.gather(&follows, &indices, &space, false), labels }
    }

    /// Sums over every label that is not `kept`.
    fn summed_to(self, kept: &[Label]) -> Self {
        let axes: Vec<_> =
            (0..self.labels.len()).filter(|&axis| !kept.contains(&self.labels[axis])).collect();
        Self {
            x: self.x.sum(&axes, false),
            labels: self.labels_where(|label| kept.contains(label)),
        }
    }

    fn ordered(&self, labels: &[Label]) -> Val<'b> {
        let order: Vec<_> = labels.iter().filter_map(|label| self.axis(label)).collect();
        self.x.transpose(&order)
    }

    /// The tensor with the axes of `batch`, one for all of `rows`, and one for all of `columns`.
    fn as_matrices(&self, batch: &[Label], rows: &[Label], columns: &[Label]) -> Val<'b> {
        let b = self.x.builder();
        let mut extents = self.extents(batch);
        extents.push(b.product(&self.extents(rows)));
        extents.push(b.product(&self.extents(columns)));
        self.ordered(&[batch, rows, columns].concat()).reshape(&extents)
    }

    /// The product, summed over every label that is not needed `later`.
    fn times(self, other: Self, later: &[Label]) -> Self {
        let left = self.summed_to(&[later, &other.labels].concat());
        let right = other.summed_to(&[later, &left.labels].concat());
        let batch =
            left.labels_where(|label| right.labels.contains(label) && later.contains(label));
        let inner = left.labels_where(|label| !later.contains(label));
        let rows = left.labels_where(|label| !right.labels.contains(label));
        let columns = right.labels_where(|label| !left.labels.contains(label));

        let a = left.as_matrices(&batch, &rows, &inner);
        let b = right.as_matrices(&batch, &inner, &columns);
        let product = if inner.is_empty() { a * b } else { a.matmul(b) };
        let extents = [left.extents(&batch), left.extents(&rows), right.extents(&columns)].concat();
        Self { x: product.reshape(&extents), labels: [batch, rows, columns].concat() }
    }
}

/// Reads a term in which `...` stands for `elided` axes.
fn parse_labels(text: &str, elided: usize) -> Result<Vec<Label>> {
    let (before, elided, after) = match text.split_once(ELLIPSIS) {
        Some((before, after)) => (before, elided, after),
        None => (text, 0, ""),
    };
    let has_only_letters = before.chars().chain(after.chars()).all(|c| c.is_ascii_alphabetic());
    ensure!(has_only_letters, "the term {text:?} is malformed");

    let mut labels: Vec<_> = before.chars().map(Label::Letter).collect();
    labels.extend((-(elided as isize)..0).map(Label::Elided));
    labels.extend(after.chars().map(Label::Letter));
    Ok(labels)
}

/// The labels of the result. Without `text`, the elided axes and then the letters that occur once.
fn output_labels(text: Option<&str>, terms: &[Term]) -> Result<Vec<Label>> {
    let mut counts = BTreeMap::<Label, usize>::new();
    for &label in terms.iter().flat_map(|term| &term.labels) {
        *counts.entry(label).or_default() += 1;
    }
    let Some(text) = text else {
        counts.retain(|label, count| label.is_elided() || *count == 1);
        return Ok(counts.into_keys().collect());
    };

    let elided = counts.keys().filter(|label| label.is_elided()).count();
    let labels = parse_labels(text, elided)?;
    for label in &labels {
        ensure!(
            counts.remove(label).is_some(),
            "the output {text:?} repeats a label, or has one that no operand has"
        );
    }
    Ok(labels)
}
