//! A source op as its lowering sees it.

use crate::builder::{Builder, Error, Result, Val};
use crate::rebuild::{Activation, Walker};
use crate::{Attr, Attrs, Dense, ElementType, Func, Op, OpId, Region, Type, ensure};

/// A source op whose operands have been lowered.
///
/// Whatever is missing or of the wrong kind gives an error that names the node.
pub struct Node<'b> {
    walker: &'b dyn Walker,
    activation: &'b Activation<'b>,
    id: OpId,
    version: i64,
    operands: Vec<Val<'b>>,
}

impl<'b> Node<'b> {
    pub(super) fn new(
        walker: &'b dyn Walker,
        activation: &'b Activation<'b>,
        id: OpId,
        version: i64,
    ) -> Self {
        let operands = activation.operands(walker.builder(), id);
        Self { walker, activation, id, version, operands }
    }

    /// For constants, checks and control flow. The methods of a [`Val`] build all else.
    pub fn builder(&self) -> &'b Builder {
        self.walker.builder()
    }

    /// The version of the dialect, such as ONNX's opset.
    pub fn version(&self) -> i64 {
        self.version
    }

    /// Every operand, absent ones included.
    pub fn operands(&self) -> &[Val<'b>] {
        &self.operands
    }

    /// An operand that must be there.
    pub fn operand(&self, position: usize) -> Result<Val<'b>> {
        self.optional_operand(position)
            .ok_or_else(|| Error::invalid(format!("operand {position} is missing")))
    }

    /// An operand that the node may leave out.
    pub fn optional_operand(&self, position: usize) -> Option<Val<'b>> {
        self.operands.get(position).copied().filter(|operand| !operand.is_absent())
    }

    /// The first `N` operands, none of which may be absent.
    pub fn first<const N: usize>(&self) -> Result<[Val<'b>; N]> {
        for position in 0..N {
            self.operand(position)?;
        }
        Ok(std::array::from_fn(|position| self.operands[position]))
    }

    /// How many results the node has.
    pub fn result_count(&self) -> usize {
        self.func().results(self.id).len()
    }

    /// Whether the op has this result and something reads it.
    pub fn is_result_used(&self, position: usize) -> bool {
        let func = self.func();
        func.results(self.id).get(position).is_some_and(|&result| !func.uses(result).is_empty())
    }

    /// The types that the source gives the results. Their shapes are hints, and often wrong.
    pub fn declared_types(&self) -> Vec<Type> {
        self.func().types(self.func().results(self.id))
    }

    /// An attribute that must be there.
    pub fn attr<T: AttrType<'b>>(&self, name: &str) -> Result<T> {
        self.optional_attr(name)?
            .ok_or_else(|| Error::invalid(format!("attribute '{name}' is missing")))
    }

    /// An attribute that has a default.
    pub fn attr_or<T: AttrType<'b>>(&self, name: &str, default: T) -> Result<T> {
        Ok(self.optional_attr(name)?.unwrap_or(default))
    }

    /// An attribute that the node may leave out.
    pub fn optional_attr<T: AttrType<'b>>(&self, name: &str) -> Result<Option<T>> {
        let Some(attr) = self.attrs().get(name) else {
            return Ok(None);
        };
        match T::read(attr) {
            Some(value) => Ok(Some(value)),
            None => Err(Error::invalid(format!("attribute '{name}' cannot be {attr}"))),
        }
    }

    /// The types that the source gives the arguments and the results of one of the op's regions.
    pub fn region_types(&self, position: usize) -> Result<(Vec<Type>, Vec<Type>)> {
        let func = self.func();
        let region = self.region(position)?;
        self.walker.declared_types_matter(func, region);
        // A region that ends by failing yields nothing.
        let yielded = func.yielded(region).unwrap_or(&[]);
        Ok((func.types(func.args(region)), func.types(yielded)))
    }

    /// Lowers one of the op's regions in place, on these arguments, and gives what it yields.
    pub fn inline_region(&self, position: usize, args: &[Val<'b>]) -> Result<Vec<Val<'b>>> {
        self.builder().status()?;
        let region = self.region(position)?;
        let yielded = self.walker.region(self.activation, region, &Val::values(args))?;
        Ok(self.builder().vals(&yielded))
    }

    /// Lowers a function of the module in place, on these arguments, and gives what it returns.
    pub fn call(&self, callee: &str, args: &[Val<'b>]) -> Result<Vec<Val<'b>>> {
        self.builder().status()?;
        let returned = self.walker.call(callee, &Val::values(args))?;
        Ok(self.builder().vals(&returned))
    }

    /// Whether the op has regions or calls functions, whose nodes have each had their own say on
    /// rounding.
    pub(super) fn has_inner_nodes(&self) -> bool {
        let calls = self.attrs().values().any(|attr| !attr.symbols().is_empty());
        calls || !self.func().regions(self.id).is_empty()
    }

    /// Casts narrow floats to `f32`, and gives the first float operand's type if that was one.
    pub(super) fn promote_operands(&mut self) -> Result<Option<ElementType>> {
        let mut first_float = None;
        for operand in &mut self.operands {
            if !matches!(operand.ty(), Type::Tensor(_) | Type::Any) {
                continue;
            }
            let element = operand.element()?;
            if element.is_float() {
                first_float.get_or_insert(element);
                *operand = operand.promoted();
            }
        }
        Ok(first_float.filter(|element| element.compute_type() != *element))
    }

    fn func(&self) -> &'b Func {
        self.activation.func()
    }

    fn attrs(&self) -> &'b Attrs {
        let Op::Source { attrs, .. } = self.func().op(self.id) else {
            unreachable!("only a source op has a lowering");
        };
        attrs
    }

    fn region(&self, position: usize) -> Result<Region> {
        let regions = self.func().regions(self.id);
        ensure!(position < regions.len(), "region {position} is missing");
        Ok(regions[position])
    }
}

/// A Rust type that an attribute can be read as.
pub trait AttrType<'a>: Sized {
    /// The value, or `None` if the attribute is of another kind.
    fn read(attr: &'a Attr) -> Option<Self>;
}

macro_rules! attr_types {
    ($($ty:ty: |$attr:ident| $read:expr;)*) => {$(
        impl<'a> AttrType<'a> for $ty {
            fn read($attr: &'a Attr) -> Option<Self> {
                $read
            }
        }
    )*};
}

attr_types! {
    &'a Attr: |attr| Some(attr);
    bool: |attr| attr.as_bool().or(attr.as_int().map(|flag| flag != 0));
    i64: |attr| attr.as_int();
    usize: |attr| attr.as_int()?.try_into().ok();
    f64: |attr| attr.as_float().or(attr.as_int().map(|value| value as f64));
    &'a str: |attr| attr.as_str().or(attr.as_symbol());
    ElementType: |attr| attr.as_element();
    &'a Type: |attr| attr.as_type();
    &'a Dense: |attr| attr.as_dense();
}

impl<'a, T: AttrType<'a>> AttrType<'a> for Vec<T> {
    fn read(attr: &'a Attr) -> Option<Self> {
        attr.as_array()?.iter().map(T::read).collect()
    }
}
