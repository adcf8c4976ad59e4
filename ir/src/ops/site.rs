//! What a verifier is given, and the questions that verifiers share.

use super::operands::Operands;
use crate::builder::{Error, Result};
use crate::{
    ElementType, Elementwise, Func, Module, Op, OpId, Region, TensorType, Type, Value, ensure,
};

/// An op where it stands. Its operands are defined, its regions have been verified, and each type
/// exists at the function's level.
pub(crate) struct Site<'a> {
    pub module: &'a Module,
    pub func: &'a Func,
    pub id: OpId,
}

impl Operands for Site<'_> {
    type Operand = Value;
    type Error = Error;

    fn all(&self) -> &[Value] {
        self.operands()
    }

    fn wrong_count(&self) -> Error {
        let count = self.operands().len();
        let signature = self.op().definition().signature;
        Error::invalid(format!("does not take {count} operands: its signature is {signature}"))
    }
}

impl<'a> Site<'a> {
    pub fn op(&self) -> &'a Op {
        self.func.op(self.id)
    }

    pub fn operands(&self) -> &'a [Value] {
        self.func.operands(self.id)
    }

    pub fn results(&self) -> &'a [Value] {
        self.func.results(self.id)
    }

    pub fn regions(&self) -> &'a [Region] {
        self.func.regions(self.id)
    }

    pub fn ty(&self, value: Value) -> &'a Type {
        self.func.ty(value)
    }

    /// The ops whose regions hold this one, from the inside out.
    pub fn ancestors(&self) -> impl Iterator<Item = &'a Op> {
        let func = self.func;
        func.ancestors(self.id).map(|id| func.op(id))
    }

    /// The result of an op that has one.
    pub fn result(&self) -> Result<Value> {
        ensure!(self.results().len() == 1, "must have one result");
        Ok(self.results()[0])
    }

    pub fn has_no_result(&self) -> Result<()> {
        ensure!(self.results().is_empty(), "has no result");
        Ok(())
    }

    /// The region of an op that has one.
    pub fn region(&self) -> Result<Region> {
        ensure!(self.regions().len() == 1, "needs one region");
        Ok(self.regions()[0])
    }

    /// Requires a value, which messages call `what`, to have exactly this type.
    pub fn has_type(&self, value: Value, expected: &Type, what: &str) -> Result<()> {
        let found = self.ty(value);
        ensure!(found == expected, "needs {expected} as {what}, not {found}");
        Ok(())
    }

    /// Requires each value to be an index.
    pub fn are_indices(&self, values: &[Value], what: &str) -> Result<()> {
        for &value in values {
            let found = self.ty(value);
            ensure!(found.is_index(), "needs tensor<i64> as {what}, not {found}");
        }
        Ok(())
    }

    /// The type of a value that is a scalar or a vector, as its element type.
    pub fn number(&self, value: Value, what: &str) -> Result<ElementType> {
        match self.ty(value) {
            Type::Vector(element) => Ok(*element),
            Type::Tensor(tensor) if tensor.rank() == Some(0) => Ok(tensor.element()),
            found => {
                Err(Error::invalid(format!("needs a scalar or a vector as {what}, not {found}")))
            }
        }
    }

    /// The type of a value that has memory: a tensor or a buffer, of rank 1 or more.
    pub fn memory(&self, value: Value, what: &str) -> Result<&'a TensorType> {
        let found = self.ty(value);
        let shaped = found.as_shaped().filter(|shaped| shaped.rank() > Some(0));
        shaped.ok_or_else(|| Error::invalid(format!("needs memory as {what}, not {found}")))
    }

    /// Requires a value to be memory that holds this element type.
    pub fn holds(&self, value: Value, element: ElementType, what: &str) -> Result<()> {
        let held = self.memory(value, what)?.element();
        ensure!(held == element, "needs memory of {element} as {what}, not {}", self.ty(value));
        Ok(())
    }

    /// Requires the result to be memory whose extents are `sizes`, and gives its type.
    pub fn result_has_sizes(&self, sizes: &[Value]) -> Result<&'a TensorType> {
        self.are_indices(sizes, "a size")?;
        let result = self.result()?;
        let memory = self.memory(result, "its result")?;
        let dims = memory.dims().expect("memory has a rank");
        ensure!(dims.len() == sizes.len(), "has {} sizes for {}", sizes.len(), self.ty(result));
        for (dim, &size) in dims.iter().zip(sizes) {
            if let (Some(declared), Some(given)) = (dim.as_static(), self.func.constant_int(size)) {
                ensure!(declared == given, "has the size {given} for an extent of {declared}");
            }
        }
        Ok(memory)
    }

    /// Requires a region to take `count` indices, and gives the arguments that follow them.
    pub fn takes_indices(&self, region: Region, count: usize) -> Result<&'a [Value]> {
        let args = self.func.args(region);
        ensure!(args.len() >= count, "needs a region that takes {count} indices");
        let (indices, rest) = args.split_at(count);
        self.are_indices(indices, "an argument of its region")?;
        Ok(rest)
    }

    /// Requires a region to yield no value.
    pub fn yields_nothing(&self, region: Region) -> Result<()> {
        let yielded = self.func.yielded(region);
        ensure!(yielded.is_none_or(<[Value]>::is_empty), "has a region that should yield nothing");
        Ok(())
    }

    /// Requires one result for each function of a reduction, and a yielded value of its element
    /// type.
    pub fn combines(&self, region: Region, functions: &[Elementwise]) -> Result<()> {
        let count = functions.len();
        ensure!(self.results().len() == count, "should have {count} results");
        let yielded = self.func.yielded(region);
        ensure!(
            yielded.is_none_or(|yielded| yielded.len() == count),
            "has a region that should yield {count} values"
        );
        for (position, function) in functions.iter().enumerate() {
            let element = self.number(self.results()[position], "a result")?;
            ensure!(
                function.reduces(element),
                "cannot combine {element} elements with {}",
                function.mnemonic()
            );
            if let Some(yielded) = yielded {
                let term = self.number(yielded[position], "a yielded value")?;
                ensure!(term == element, "yields {term} for a result of {element}");
            }
        }
        Ok(())
    }
}

/// Requires as many types as are expected, each of which could be its counterpart.
pub(crate) fn compatible(found: &[Type], expected: &[Type], what: &str) -> Result<()> {
    ensure!(
        found.len() == expected.len(),
        "has {} values for {what}, which number {}",
        found.len(),
        expected.len()
    );
    for (found, expected) in found.iter().zip(expected) {
        // An operand that a caller leaves out fits any argument.
        let fits = found.is_compatible(expected) || *found == Type::None;
        ensure!(fits, "has {found} where {what} have {expected}");
    }
    Ok(())
}

/// The type as `core` knows it: its ops work on buffers and vectors as on tensors and scalars.
pub(crate) fn as_core(ty: &Type) -> Type {
    match ty {
        Type::Buffer(tensor) => tensor.clone().into(),
        Type::Vector(element) => Type::scalar(*element),
        other => other.clone(),
    }
}
