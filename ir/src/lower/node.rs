//! A source op as its lowering sees it.

use crate::builder::{Builder, Error, Result, Val};
use crate::rebuild::{Frame, Walker};
use crate::{Attr, Dense, ElementType, Op, OpId, Type, ensure};

/// A source op whose operands have been lowered.
pub struct Node<'b> {
    walker: &'b dyn Walker,
    frame: &'b Frame<'b>,
    id: OpId,
    version: i64,
    operands: Vec<Val<'b>>,
}

impl<'b> Node<'b> {
    pub fn new(walker: &'b dyn Walker, frame: &'b Frame<'b>, id: OpId, version: i64) -> Self {
        let operands = walker.builder().vals(&frame.lookup(frame.func().operands(id)));
        Self { walker, frame, id, version, operands }
    }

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

    pub fn operand(&self, position: usize) -> Result<Val<'b>> {
        self.optional_operand(position)
            .ok_or_else(|| Error::invalid(format!("operand {position} is missing")))
    }

    pub fn optional_operand(&self, position: usize) -> Option<Val<'b>> {
        self.operands.get(position).copied().filter(|operand| !operand.is_absent())
    }

    /// The first `N` operands, none of which may be absent.
    pub fn first<const N: usize>(&self) -> Result<[Val<'b>; N]> {
        (0..N).try_for_each(|position| self.operand(position).map(drop))?;
        Ok(std::array::from_fn(|position| self.operands[position]))
    }

    pub fn result_count(&self) -> usize {
        self.frame.func().results(self.id).len()
    }

    /// Whether the op has this result and something reads it.
    pub fn is_result_used(&self, position: usize) -> bool {
        let func = self.frame.func();
        func.results(self.id).get(position).is_some_and(|&result| !func.uses(result).is_empty())
    }

    /// The types that the source gives the results. Their shapes are hints, and often wrong.
    pub fn declared_types(&self) -> Vec<Type> {
        self.frame.func().types(self.frame.func().results(self.id))
    }

    pub fn attr<T: AttrType<'b>>(&self, name: &str) -> Result<T> {
        self.optional_attr(name)?
            .ok_or_else(|| Error::invalid(format!("attribute '{name}' is missing")))
    }

    pub fn attr_or<T: AttrType<'b>>(&self, name: &str, default: T) -> Result<T> {
        Ok(self.optional_attr(name)?.unwrap_or(default))
    }

    pub fn optional_attr<T: AttrType<'b>>(&self, name: &str) -> Result<Option<T>> {
        let Op::Source { attrs, .. } = self.frame.func().op(self.id) else {
            return Ok(None);
        };
        let read = |attr| {
            T::read(attr)
                .ok_or_else(|| Error::invalid(format!("attribute '{name}' cannot be {attr}")))
        };
        attrs.get(name).map(read).transpose()
    }

    /// The types that the source gives the arguments and the results of one of the op's regions.
    pub fn region_types(&self, position: usize) -> Result<(Vec<Type>, Vec<Type>)> {
        let func = self.frame.func();
        let region = self.region(position)?;
        Ok((func.types(func.args(region)), func.types(func.yielded(region).unwrap_or_default())))
    }

    /// Lowers one of the op's regions in place, on these arguments, and gives what it yields.
    pub fn inline_region(&self, position: usize, args: &[Val<'b>]) -> Result<Vec<Val<'b>>> {
        self.builder().status()?;
        Ok(self.builder().vals(&self.walker.region(
            self.frame,
            self.region(position)?,
            &Val::values(args),
        )?))
    }

    /// Lowers a function of the module in place, on these arguments, and gives what it returns.
    pub fn call(&self, callee: &str, args: &[Val<'b>]) -> Result<Vec<Val<'b>>> {
        self.builder().status()?;
        Ok(self.builder().vals(&self.walker.call(callee, &Val::values(args))?))
    }

    /// Whether the op has regions or calls functions, whose nodes have each had their own say on
    /// rounding.
    pub(super) fn has_inner_nodes(&self) -> bool {
        let func = self.frame.func();
        let calls = match func.op(self.id) {
            Op::Source { attrs, .. } => attrs.values().any(|attr| !attr.symbols().is_empty()),
            _ => false,
        };
        calls || !func.regions(self.id).is_empty()
    }

    fn region(&self, position: usize) -> Result<crate::Region> {
        let regions = self.frame.func().regions(self.id);
        ensure!(position < regions.len(), "region {position} is missing");
        Ok(regions[position])
    }

    /// Casts narrow floats to `f32`, and gives the first float operand's type if that was one.
    pub(super) fn promote_operands(&mut self) -> Result<Option<ElementType>> {
        let mut first = None;
        for operand in self
            .operands
            .iter_mut()
            .filter(|operand| matches!(operand.ty(), Type::Tensor(_) | Type::Any))
        {
            let element = operand.element()?;
            if element.is_float() {
                first.get_or_insert(element);
                *operand = operand.promoted();
            }
        }
        Ok(first.filter(|element| element.compute_type() != *element))
    }
}

/// A Rust type that an attribute can be read as.
pub trait AttrType<'a>: Sized {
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
