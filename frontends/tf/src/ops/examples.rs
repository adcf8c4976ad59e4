//! Parsing `tf.Example` and `tf.SequenceExample` records. The six ops differ only in where they
//! have the names of their features, and in whether they take a batch.
//!
//! `core` gives each feature as its values, end to end, and a length for each record. The dense,
//! sparse and ragged forms are made of those.

use tenon_ir::{Attr, Dense, StringOp};

use super::partitions::Partition;
use super::prelude::*;
use super::values::escaped;

pub(super) fn rows() -> Vec<Row> {
    vec![
        multi(
            "ParseExample",
            "sparse_indices:Nsparse*i64 sparse_values:sparse_types sparse_shapes:Nsparse*i64 \
             dense_values:Tdense",
            |node| {
                let mut operands = Operands::after(node, 2);
                let sparse = operands.names(node.attr("Nsparse")?)?;
                let dense = operands.names(node.attr("Ndense")?)?;
                Records::of(node)?.parse([sparse, dense, no_names(node)], operands.rest, &EXAMPLE)
            },
        ),
        multi(
            "ParseExampleV2",
            "sparse_indices:num_sparse*i64 sparse_values:sparse_types \
             sparse_shapes:num_sparse*i64 dense_values:Tdense ragged_values:ragged_value_types \
             ragged_row_splits:ragged_split_types",
            |node| {
                let [_, _, sparse, dense, ragged] = node.first()?;
                Records::of(node)?.parse([sparse, dense, ragged], &node.operands()[5..], &EXAMPLE)
            },
        ),
        multi(
            "ParseSingleExample",
            "sparse_indices:num_sparse*i64 sparse_values:sparse_types \
             sparse_shapes:num_sparse*i64 dense_values:Tdense",
            |node| {
                let names = [
                    names_attr(node, "sparse_keys")?,
                    names_attr(node, "dense_keys")?,
                    no_names(node),
                ];
                Records::of(node)?.parse(names, &node.operands()[1..], &EXAMPLE)
            },
        ),
        multi(
            "ParseSequenceExample",
            "context_sparse_indices:Ncontext_sparse*i64 \
             context_sparse_values:Ncontext_sparse*context_sparse_types \
             context_sparse_shapes:Ncontext_sparse*i64 \
             context_dense_values:Ncontext_dense*Tcontext_dense \
             feature_list_sparse_indices:Nfeature_list_sparse*i64 \
             feature_list_sparse_values:Nfeature_list_sparse*feature_list_sparse_types \
             feature_list_sparse_shapes:Nfeature_list_sparse*i64 \
             feature_list_dense_values:Nfeature_list_dense*feature_list_dense_types \
             feature_list_dense_lengths:Nfeature_list_dense*i64",
            sequence_example,
        ),
        multi(
            "ParseSequenceExampleV2",
            "context_sparse_indices:Ncontext_sparse*i64 \
             context_sparse_values:Ncontext_sparse*context_sparse_types \
             context_sparse_shapes:Ncontext_sparse*i64 \
             context_dense_values:Tcontext_dense*Tcontext_dense \
             context_ragged_values:context_ragged_value_types*context_ragged_value_types \
             context_ragged_row_splits:context_ragged_split_types*context_ragged_split_types \
             feature_list_sparse_indices:Nfeature_list_sparse*i64 \
             feature_list_sparse_values:Nfeature_list_sparse*feature_list_sparse_types \
             feature_list_sparse_shapes:Nfeature_list_sparse*i64 \
             feature_list_dense_values:Nfeature_list_dense*feature_list_dense_types \
             feature_list_dense_lengths:Nfeature_list_dense*i64 \
             feature_list_ragged_values:feature_list_ragged_value_types*feature_list_ragged_value_types \
             feature_list_ragged_outer_splits:feature_list_ragged_split_types*feature_list_ragged_split_types \
             feature_list_ragged_inner_splits:feature_list_ragged_split_types*feature_list_ragged_split_types",
            sequence_example_v2,
        ),
        multi(
            "ParseSingleSequenceExample",
            "context_sparse_indices:Ncontext_sparse*i64 \
             context_sparse_values:Ncontext_sparse*context_sparse_types \
             context_sparse_shapes:Ncontext_sparse*i64 \
             context_dense_values:Ncontext_dense*Tcontext_dense \
             feature_list_sparse_indices:Nfeature_list_sparse*i64 \
             feature_list_sparse_values:Nfeature_list_sparse*feature_list_sparse_types \
             feature_list_sparse_shapes:Nfeature_list_sparse*i64 \
             feature_list_dense_values:Nfeature_list_dense*feature_list_dense_types",
            single_sequence_example,
        ),
    ]
}

fn sequence_example<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let records = Records::of(node)?;
    let names = |part: &str| -> Result<_> {
        let sparse = names_attr(node, &format!("{part}_sparse_keys"))?;
        Ok([sparse, names_attr(node, &format!("{part}_dense_keys"))?, no_names(node)])
    };
    let lists = names("feature_list")?;
    let optional = names_attr(node, "feature_list_dense_missing_assumed_empty")?;
    let mut results = records.parse(names("context")?, Operands::after(node, 2).rest, &CONTEXT)?;
    results.extend(records.parse_lists(lists, lists[1].position_in(optional).greater_equal(0))?);
    Ok(results)
}

fn sequence_example_v2<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let records = Records::of(node)?;
    let [_, _, sparse, dense, ragged, sparse_lists, dense_lists, ragged_lists, are_optional] =
        node.first()?;
    let mut results = records.parse([sparse, dense, ragged], &node.operands()[9..], &CONTEXT)?;
    results.extend(records.parse_lists([sparse_lists, dense_lists, ragged_lists], are_optional)?);
    Ok(results)
}

fn single_sequence_example<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let records = Records::of(node)?;
    let mut operands = Operands::after(node, 2);
    let mut names = |part: &str| -> Result<_> {
        let sparse = operands.names(node.attr_or(&format!("N{part}_sparse"), 0)?)?;
        Ok([sparse, operands.names(node.attr_or(&format!("N{part}_dense"), 0)?)?, no_names(node)])
    };
    let context = names("context")?;
    let lists = names("feature_list")?;
    // The last operand is a name for messages.
    let defaults = operands.rest.split_last().map_or(&[][..], |(_, defaults)| defaults);
    let mut results = records.parse(context, defaults, &CONTEXT)?;
    // It has no results for the lengths, which come last.
    results.extend(
        records.parse_lists(lists, lists[1].position_in(node.operand(1)?).greater_equal(0))?,
    );
    Ok(results)
}

/// The operands that have yet to be read.
struct Operands<'n, 'b> {
    node: &'n Node<'b>,
    rest: &'n [Val<'b>],
}

impl<'n, 'b> Operands<'n, 'b> {
    fn after(node: &'n Node<'b>, skipped: usize) -> Self {
        Self { node, rest: node.operands().get(skipped..).unwrap_or(&[]) }
    }

    /// The next `count`, which are scalars, as a vector.
    fn names(&mut self, count: usize) -> Result<Val<'b>> {
        let names =
            self.rest.split_off(..count).ok_or(Error::invalid("a feature's name is missing"))?;
        let names: Vec<_> = names.iter().copied().map(scalar).collect();
        Ok(if count == 0 { no_names(self.node) } else { self.node.builder().pack(&names) })
    }
}

fn no_names<'b>(node: &Node<'b>) -> Val<'b> {
    node.builder().constant(Dense::vector(ElementType::Str, [0; 0]))
}

fn names_attr<'b>(node: &Node<'b>, attr: &str) -> Result<Val<'b>> {
    let names: Vec<&str> = node.attr_or(attr, Vec::new())?;
    let names = Dense::from_strings(&[names.len() as i64], names).map_err(Error::invalid)?;
    Ok(node.builder().constant(names))
}

/// The names of the attributes that describe some features.
struct Layout {
    /// The element types of the sparse, the dense and the ragged ones.
    elements: [&'static str; 3],
    dense_shapes: &'static str,
    split_elements: &'static str,
    are_lists: bool,
}

const EXAMPLE: Layout = Layout {
    elements: ["sparse_types", "Tdense", "ragged_value_types"],
    dense_shapes: "dense_shapes",
    split_elements: "ragged_split_types",
    are_lists: false,
};
const CONTEXT: Layout = Layout {
    elements: ["context_sparse_types", "Tcontext_dense", "context_ragged_value_types"],
    dense_shapes: "context_dense_shapes",
    split_elements: "context_ragged_split_types",
    are_lists: false,
};
const FEATURE_LISTS: Layout = Layout {
    elements: [
        "feature_list_sparse_types",
        "feature_list_dense_types",
        "feature_list_ragged_value_types",
    ],
    dense_shapes: "feature_list_dense_shapes",
    split_elements: "feature_list_ragged_split_types",
    are_lists: true,
};

/// One feature of several records, or of all the steps of a feature list.
#[derive(Clone, Copy)]
struct Feature<'b> {
    name: Val<'b>,
    element: ElementType,
    /// A vector of `Feature` messages.
    serialized: Val<'b>,
}

/// What a [`Feature`] holds.
struct Parsed<'b> {
    values: Val<'b>,
    rows: Partition<'b>,
    /// Those of the rows, but -1 where the feature is missing.
    lengths: Val<'b>,
}

impl<'b> Feature<'b> {
    fn parse(self) -> Parsed<'b> {
        let Self { name, element, serialized } = self;
        let apply = |op| name.builder().op(Op::Strings(op), &[serialized, name]);
        let lengths = apply(StringOp::FeatureLengths { element });
        let values = apply(StringOp::FeatureValues { element });
        Parsed { values, rows: Partition::from_lengths(lengths.max(0)), lengths }
    }

    /// The steps of a feature list, and the values of all of them.
    fn parse_list(self) -> (Parsed<'b>, Parsed<'b>) {
        let steps = Self { element: ElementType::Str, ..self }.parse();
        let values = Self { serialized: steps.values, ..self }.parse();
        (steps, values)
    }

    /// Fails the run unless all of `holds` is true. `complaint` follows the feature's name.
    fn require(self, holds: Val<'b>, complaint: &str, shown: &[Val<'b>]) -> Result<()> {
        let subject = self.name.as_constant().map_or("a feature".to_owned(), |name| {
            escaped(&format!("feature {:?}", String::from_utf8_lossy(name.string(0))))
        });
        let holds = reduce_all(holds, Elementwise::And);
        self.name.builder().check(holds, &format!("{subject} {complaint}"), shown)
    }

    /// `[records, shape..]`. An empty `default` makes the feature required.
    fn to_dense(self, shape: &[Val<'b>], default: Val<'b>) -> Result<Val<'b>> {
        let b = self.name.builder();
        let Parsed { values, rows, lengths } = self.parse();
        let count = b.product(shape);
        let has_default = default.count().greater(0);
        let is_missing = lengths.less(0);
        self.require(has_default | !is_missing, "is required, but a record lacks it", &[])?;
        self.require(
            is_missing | lengths.equal(count),
            "must have {} values in each record",
            &[count],
        )?;
        let shape = [&[lengths.dim(0)], shape].concat();
        if has_default.as_int() == Some(0) {
            return Ok(values.reshape(&shape));
        }
        let fits = !has_default | default.count().equal(count);
        self.require(fits, "has a default of {} values, not {}", &[default.count(), count])?;
        let starts = is_missing.select(values.dim(0), rows.starts());
        let sources = starts.unsqueeze(&[1]) + b.iota(count);
        Ok(b.concat(&[values, default.flatten()], 0).take(0, sources, false).reshape(&shape))
    }

    /// `[records, longest, item_shape..]`, for a feature of any number of items.
    fn to_padded(self, item_shape: &[Val<'b>], padding: Val<'b>) -> Result<Val<'b>> {
        let b = self.name.builder();
        let Parsed { values, rows, .. } = self.parse();
        let count = b.product(item_shape);
        let are_whole = (rows.lengths() % count).equal(0);
        self.require(are_whole, "must have a multiple of {} values in each record", &[count])?;
        let shape = [&[rows.row_count(), rows.width() / count], item_shape].concat();
        Ok(pad_rows(values, rows, scalar(padding)).reshape(&shape))
    }
}

/// A matrix that is as wide as the longest row.
fn pad_rows<'b>(values: Val<'b>, rows: Partition<'b>, padding: Val<'b>) -> Val<'b> {
    let b = values.builder();
    let columns = b.iota(rows.width());
    let is_inside = columns.less(rows.lengths().unsqueeze(&[1]));
    let sources = is_inside.select(rows.starts().unsqueeze(&[1]) + columns, values.dim(0));
    b.concat(&[values, padding.unsqueeze(&[0])], 0).take(0, sources, false)
}

/// The first operand of a node.
struct Records<'n, 'b> {
    node: &'n Node<'b>,
    serialized: Val<'b>,
    /// Whether it is a scalar, so that the results have no axis for the batch.
    is_single: bool,
}

impl<'n, 'b> Records<'n, 'b> {
    fn of(node: &'n Node<'b>) -> Result<Self> {
        let x = node.operand(0)?;
        ensure!(x.rank()? <= 1, "the records must be a scalar or a vector, not {}", x.ty());
        Ok(Self { node, serialized: x.flatten(), is_single: x.rank()? == 0 })
    }

    /// The sparse, the dense and the ragged features of these names, from one pass over the records.
    fn features(&self, names: [Val<'b>; 3], layout: &Layout) -> Result<[Vec<Feature<'b>>; 3]> {
        let b = self.node.builder();
        let all_names = b.concat(&names, 0);
        let find = StringOp::ExampleFeatures { lists: layout.are_lists };
        let found = b.op(Op::Strings(find), &[all_names, self.serialized]);
        let mut features = [Vec::new(), Vec::new(), Vec::new()];
        let mut row = 0;
        for ((features, names), attr) in features.iter_mut().zip(names).zip(layout.elements) {
            let elements: Vec<ElementType> = self.node.attr_or(attr, Vec::new())?;
            check_shapes(
                &names.dims()?,
                &[b.index(elements.len() as i64)],
                "the names and the types",
            )?;
            for element in elements {
                let of_row = |all: Val<'b>| all.slice(0, row, 1, 1).squeeze(&[0]);
                features.push(Feature {
                    name: of_row(all_names),
                    element,
                    serialized: of_row(found),
                });
                row += 1;
            }
        }
        Ok(features)
    }

    /// The results for the features of an `Example`, or for the context of a `SequenceExample`.
    fn parse(
        &self,
        names: [Val<'b>; 3],
        defaults: &[Val<'b>],
        layout: &Layout,
    ) -> Result<Vec<Val<'b>>> {
        let [sparse, dense, ragged] = self.features(names, layout)?;
        let sparse = sparse.into_iter().map(|feature| {
            let Parsed { values, rows, .. } = feature.parse();
            let (row, column) = rows.coordinates(values.dim(0));
            self.sparse(&[row, column], values, &[rows.row_count(), rows.width()])
        });
        let mut results = by_kind(sparse.collect());

        ensure!(defaults.len() == dense.len(), "each dense feature needs a default");
        let shapes = self.dense_shapes(layout, dense.len())?;
        for ((feature, shape), &default) in dense.into_iter().zip(shapes).zip(defaults) {
            let batch = match &shape[..] {
                [first, item @ ..] if first.as_int() == Some(-1) => {
                    feature.to_padded(item, default)?
                }
                _ => feature.to_dense(&shape, default)?,
            };
            results.push(self.unbatched(batch));
        }

        let elements = self.split_elements(layout, ragged.len())?;
        let ragged = ragged.into_iter().zip(elements).map(|(feature, element)| {
            let Parsed { values, rows, .. } = feature.parse();
            [values, rows.splits.cast(element)]
        });
        results.extend(by_kind(ragged.collect()));
        Ok(results)
    }

    /// The results for the feature lists of a `SequenceExample`. A dense one that is not optional
    /// must be in every record.
    fn parse_lists(&self, names: [Val<'b>; 3], are_optional: Val<'b>) -> Result<Vec<Val<'b>>> {
        let b = self.node.builder();
        let [sparse, dense, ragged] = self.features(names, &FEATURE_LISTS)?;
        let sparse = sparse.into_iter().map(|feature| {
            let (steps, Parsed { values, rows, .. }) = feature.parse_list();
            let (step, column) = rows.coordinates(values.dim(0));
            let (row, time) = steps.rows.coordinates(rows.row_count());
            let indices = [row.take(0, step, false), time.take(0, step, false), column];
            self.sparse(
                &indices,
                values,
                &[steps.rows.row_count(), steps.rows.width(), rows.width()],
            )
        });
        let mut results = by_kind(sparse.collect());

        let shapes = self.dense_shapes(&FEATURE_LISTS, dense.len())?;
        let mut padded = Vec::new();
        for (position, (feature, item_shape)) in dense.into_iter().zip(shapes).enumerate() {
            let (steps, Parsed { values, rows, .. }) = feature.parse_list();
            let is_optional = are_optional.take(0, b.index(position as i64), false);
            feature.require(
                is_optional | steps.lengths.greater_equal(0),
                "is required, but a record lacks it",
                &[],
            )?;
            let count = b.product(&item_shape);
            feature.require(
                rows.lengths().equal(count),
                "must have {} values in each step",
                &[count],
            )?;
            let by_record = Partition { splits: steps.rows.splits * count };
            let shape = [&[steps.rows.row_count(), steps.rows.width()], &item_shape[..]].concat();
            let batch = pad_rows(values, by_record, values.like(0)).reshape(&shape);
            padded.push([batch, steps.rows.lengths()].map(|result| self.unbatched(result)));
        }
        results.extend(by_kind(padded));

        let elements = self.split_elements(&FEATURE_LISTS, ragged.len())?;
        let ragged = ragged.into_iter().zip(elements).map(|(feature, element)| {
            let (steps, Parsed { values, rows, .. }) = feature.parse_list();
            [values, steps.rows.splits.cast(element), rows.splits.cast(element)]
        });
        results.extend(by_kind(ragged.collect()));
        Ok(results)
    }

    /// The indices, the values and the shape of a sparse result, from those of a batch.
    fn sparse(&self, indices: &[Val<'b>], values: Val<'b>, shape: &[Val<'b>]) -> [Val<'b>; 3] {
        let b = self.node.builder();
        let first_axis = usize::from(self.is_single);
        [b.stack(&indices[first_axis..], 1), values, b.shape(&shape[first_axis..])]
    }

    fn unbatched(&self, batch: Val<'b>) -> Val<'b> {
        if self.is_single { batch.squeeze(&[0]) } else { batch }
    }

    fn dense_shapes(&self, layout: &Layout, count: usize) -> Result<Vec<Vec<Val<'b>>>> {
        let name = layout.dense_shapes;
        let shapes: Vec<&Attr> = self.node.attr_or(name, Vec::new())?;
        ensure!(shapes.len() == count, "each dense feature needs a shape");
        let indices = |attr| Some(self.node.builder().indices(&declared_shape(attr)??));
        let shapes: Option<_> = shapes.into_iter().map(indices).collect();
        shapes.ok_or(Error::invalid("the shape of a dense feature has no rank"))
    }

    fn split_elements(&self, layout: &Layout, count: usize) -> Result<Vec<ElementType>> {
        let elements: Vec<ElementType> = self.node.attr_or(layout.split_elements, Vec::new())?;
        ensure!(elements.len() == count, "each ragged feature needs a type for its splits");
        Ok(elements)
    }
}

/// The first result of each feature, then the second of each, and so on.
fn by_kind<const N: usize>(results: Vec<[Val; N]>) -> Vec<Val> {
    (0..N).flat_map(|kind| results.iter().map(move |feature| feature[kind])).collect()
}
