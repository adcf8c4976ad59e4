//! Einstein summation, as matrix products of the operands taken from left to right.

use std::collections::BTreeMap;

use crate::builder::{Builder, Result, Val};
use crate::ensure;

/// The name of an axis. Those that `...` stands for are numbered up to -1, and sort first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Label {
    Elided(isize),
    Letter(char),
}

/// A tensor with a label for each axis.
struct Term<'b> {
    x: Val<'b>,
    labels: Vec<Label>,
}

impl Builder {
    /// NumPy's `einsum`, with an explicit or an implicit output. An extent of 1 broadcasts.
    pub fn einsum<'b>(&'b self, equation: &str, operands: &[Val<'b>]) -> Result<Val<'b>> {
        let equation = equation.replace(' ', "");
        let (inputs, output) = equation
            .split_once("->")
            .map_or((&*equation, None), |(left, right)| (left, Some(right)));
        ensure!(
            inputs.split(',').count() == operands.len(),
            "{equation:?} is not for {} operands",
            operands.len()
        );
        let terms =
            inputs.split(',').zip(operands).map(|(text, &x)| Term::parse(text, x.promoted()));
        let terms = terms.collect::<Result<Vec<_>>>()?;
        let output = output_labels(output, &terms)?;
        let mut terms = self.stretch_terms(terms)?;

        let mut product = terms.remove(0);
        while !terms.is_empty() {
            let next = terms.remove(0);
            let later: Vec<_> =
                terms.iter().flat_map(|term| &term.labels).chain(&output).copied().collect();
            product = product.times(next, &later);
        }
        Ok(product.summed_to(&output).ordered(&output).cast(operands[0].element()?))
    }

    /// Gives each label one extent, and one axis in each term that has it.
    fn stretch_terms<'b>(&'b self, terms: Vec<Term<'b>>) -> Result<Vec<Term<'b>>> {
        let mut extents = BTreeMap::new();
        for term in &terms {
            for (&label, extent) in term.labels.iter().zip(term.x.dims()?) {
                let known = extents.entry(label).or_insert(extent);
                *known = self.broadcast_extents(&[*known], &[extent])[0];
            }
        }
        let stretch = |Term { x, labels }| {
            let sizes: Vec<_> = labels.iter().map(|label| extents[label]).collect();
            Term { x: x.broadcast(&sizes), labels }.diagonal()
        };
        Ok(terms.into_iter().map(stretch).collect())
    }
}

impl<'b> Term<'b> {
    fn parse(text: &str, x: Val<'b>) -> Result<Self> {
        let rank = x.rank()?;
        let labels = parse_labels(text, (rank + "...".len()).saturating_sub(text.len()))?;
        ensure!(labels.len() == rank, "the term {text:?} does not fit {}", x.ty());
        Ok(Self { x, labels })
    }

    fn axis(&self, label: &Label) -> Option<usize> {
        self.labels.iter().position(|own| own == label)
    }

    fn those(&self, accept: impl Fn(&Label) -> bool) -> Vec<Label> {
        self.labels.iter().copied().filter(accept).collect()
    }

    fn extents(&self, labels: &[Label]) -> Vec<Val<'b>> {
        labels.iter().filter_map(|label| self.axis(label)).map(|axis| self.x.dim(axis)).collect()
    }

    /// Merges the axes that share a label.
    fn diagonal(self) -> Self {
        let is_first = |axis: usize| self.axis(&self.labels[axis]) == Some(axis);
        let axes = 0..self.labels.len();
        let labels: Vec<_> =
            axes.clone().filter(|&axis| is_first(axis)).map(|axis| self.labels[axis]).collect();
        if labels == self.labels {
            return self;
        }
        let space = self.extents(&labels);
        let merged = |axis: usize| labels.iter().position(|&label| label == self.labels[axis]);
        let follows: Vec<_> =
            axes.clone().map(|axis| merged(axis).filter(|_| is_first(axis))).collect();
        let repeats = axes.filter(|&axis| !is_first(axis)).filter_map(merged);
        let indices: Vec<_> =
            repeats.map(|axis| self.x.builder().positions(&space, axis)).collect();
        Self { x: self.x.gather(&follows, &indices, &space, false), labels }
    }

    fn summed_to(self, kept: &[Label]) -> Self {
        let axes: Vec<_> =
            (0..self.labels.len()).filter(|&axis| !kept.contains(&self.labels[axis])).collect();
        Self { x: self.x.sum(&axes, false), labels: self.those(|label| kept.contains(label)) }
    }

    fn ordered(&self, labels: &[Label]) -> Val<'b> {
        self.x.transpose(&labels.iter().filter_map(|label| self.axis(label)).collect::<Vec<_>>())
    }

    fn as_matrices(&self, batch: &[Label], rows: &[Label], columns: &[Label]) -> Val<'b> {
        let merged = [rows, columns].map(|labels| self.x.builder().product(&self.extents(labels)));
        self.ordered(&[batch, rows, columns].concat())
            .reshape(&[&self.extents(batch)[..], &merged].concat())
    }

    /// The product, summed over every label that is not needed `later`.
    fn times(self, other: Self, later: &[Label]) -> Self {
        let left = self.summed_to(&[later, &other.labels].concat());
        let right = other.summed_to(&[later, &left.labels].concat());
        let batch = left.those(|label| right.labels.contains(label) && later.contains(label));
        let inner = left.those(|label| !later.contains(label));
        let rows = left.those(|label| !right.labels.contains(label));
        let columns = right.those(|label| !left.labels.contains(label));

        let a = left.as_matrices(&batch, &rows, &inner);
        let b = right.as_matrices(&batch, &inner, &columns);
        let product = if inner.is_empty() { a * b } else { a.matmul(b) };
        let extents = [left.extents(&batch), left.extents(&rows), right.extents(&columns)].concat();
        Self { x: product.reshape(&extents), labels: [batch, rows, columns].concat() }
    }
}

/// Reads a term in which `...` stands for `elided` axes.
fn parse_labels(text: &str, elided: usize) -> Result<Vec<Label>> {
    let (before, elided, after) =
        text.split_once("...").map_or((text, 0, ""), |(before, after)| (before, elided, after));
    ensure!(
        before.chars().chain(after.chars()).all(|c| c.is_ascii_alphabetic()),
        "the term {text:?} is malformed"
    );
    let middle = (-(elided as isize)..0).map(Label::Elided);
    Ok(before
        .chars()
        .map(Label::Letter)
        .chain(middle)
        .chain(after.chars().map(Label::Letter))
        .collect())
}

/// Without `text`, the elided axes and then the letters that occur once.
fn output_labels(text: Option<&str>, terms: &[Term]) -> Result<Vec<Label>> {
    let mut counts = BTreeMap::<Label, usize>::new();
    terms
        .iter()
        .flat_map(|term| &term.labels)
        .for_each(|&label| *counts.entry(label).or_default() += 1);
    let is_elided = |label: &Label| matches!(label, Label::Elided(_));
    let Some(text) = text else {
        return Ok(counts
            .into_iter()
            .filter(|(label, count)| is_elided(label) || *count == 1)
            .map(|(label, _)| label)
            .collect());
    };
    let labels = parse_labels(text, counts.keys().filter(|label| is_elided(label)).count())?;
    let each_is_an_input = labels.iter().all(|label| counts.remove(label).is_some());
    ensure!(
        each_is_an_input,
        "the output {text:?} repeats a label, or has one that no operand has"
    );
    Ok(labels)
}
