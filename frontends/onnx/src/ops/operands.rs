//! Reads a node's settings, whether its opset has them as attributes or as operands.

use tenon_frontend_common::operands::{distinct_axes, scalar};
use tenon_ir::build::{Error, Result, Val, axis_in};
use tenon_ir::lower::Node;
use tenon_ir::{ElementType, ensure};
use tenon_onnx_format::element;

pub(super) trait Settings<'b> {
    /// The attribute `axis`, as an axis of `x`.
    fn axis(&self, x: Val<'b>, default: i64) -> Result<usize>;

    /// The attribute `axes` or else the operand at `position`, as distinct axes of that rank.
    fn axes(&self, position: usize, rank: usize) -> Result<Option<Vec<usize>>>;

    /// A list of integers that may be known only when the model runs: an attribute, or else an
    /// operand.
    fn indices(&self, name: &str, position: usize) -> Result<Option<Vec<Val<'b>>>>;

    /// The one element of an operand.
    fn scalar(&self, position: usize) -> Result<Option<Val<'b>>>;

    /// The one element of an operand, as an index.
    fn index(&self, position: usize) -> Result<Option<Val<'b>>>;

    /// What a string attribute selects. The first option is the default.
    fn choice<T: Copy>(&self, name: &str, options: &[(&str, T)]) -> Result<T>;

    /// An attribute that holds the number of an element type, where 0 leaves it open.
    fn element_attr(&self, name: &str) -> Result<Option<ElementType>>;

    /// An attribute that must be at least 1. Without a default, it must be there.
    fn positive(&self, name: &str, default: Option<i64>) -> Result<Val<'b>>;
}

impl<'b> Settings<'b> for Node<'b> {
    fn axis(&self, x: Val<'b>, default: i64) -> Result<usize> {
        axis_in(self.attr_or("axis", default)?, x.rank()?)
    }

    fn axes(&self, position: usize, rank: usize) -> Result<Option<Vec<usize>>> {
        let axes = match self.optional_operand(position) {
            Some(axes) if axes.count().as_int() == Some(0) => Some(Vec::new()),
            Some(axes) => Some(axes.ints()?),
            None => self.optional_attr("axes")?,
        };
        axes.map(|axes| distinct_axes(&axes, rank)).transpose()
    }

    fn indices(&self, name: &str, position: usize) -> Result<Option<Vec<Val<'b>>>> {
        match self.optional_operand(position) {
            Some(operand) => operand.unpack_indices().map(Some),
            None => Ok(self
                .optional_attr::<Vec<i64>>(name)?
                .map(|values| self.builder().indices(&values))),
        }
    }

    fn scalar(&self, position: usize) -> Result<Option<Val<'b>>> {
        Ok(self.optional_operand(position).map(scalar))
    }

    fn index(&self, position: usize) -> Result<Option<Val<'b>>> {
        Ok(self.scalar(position)?.map(|scalar| scalar.cast(ElementType::I64)))
    }

    fn choice<T: Copy>(&self, name: &str, options: &[(&str, T)]) -> Result<T> {
        let given = self.attr_or(name, options[0].0)?;
        options.iter().find(|(option, _)| *option == given).map(|&(_, value)| value).ok_or_else(
            || {
                let known: Vec<_> = options.iter().map(|(option, _)| option).collect();
                Error::unsupported(format!(
                    "attribute '{name}' is {given:?}, which is not among {known:?}"
                ))
            },
        )
    }

    fn element_attr(&self, name: &str) -> Result<Option<ElementType>> {
        let code = self.optional_attr(name)?.filter(|&code| code != 0);
        code.map(element::supported).transpose().map_err(Error::unsupported)
    }

    fn positive(&self, name: &str, default: Option<i64>) -> Result<Val<'b>> {
        let value =
            default.map_or_else(|| self.attr(name), |default| self.attr_or(name, default))?;
        ensure!(
            (1..=i32::MAX.into()).contains(&value),
            "attribute '{name}' is {value}, outside 1 to {}",
            i32::MAX
        );
        Ok(self.builder().index(value))
    }
}

/// A setting that has no default.
pub(super) fn required<T>(setting: Result<Option<T>>, name: &str) -> Result<T> {
    setting?.ok_or_else(|| Error::invalid(format!("'{name}' is missing")))
}
