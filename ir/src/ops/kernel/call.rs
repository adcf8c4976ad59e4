//! Calls of the runtime's kernels. All that differs between kernels is in the table of
//! [`library`](crate::ops::library).

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::builder::{Error, Result};
use crate::ops::Axes;
use crate::ops::definition::{
    Control, Definition, Effects, Mapping, OperandUse, ResultOwner, Typing, attributes,
};
use crate::ops::fields::{take_field, write_array};
use crate::ops::library::{CallTypes, Epilogue, Input, Kernel, Layout, Scalars};
use crate::ops::site::{Site, compatible};
use crate::{Attr, Attrs, Dim, Func, Level, Op, Region, TensorType, Type, Value, ensure};

/// Computes a `core` op into a destination, with the library kernel for it. The attributes are that
/// op's, and the short form labels each group of operands:
///
/// ```mlir
/// %y = kernel.call matmul into(%0) a(%x) a_strides(32, 1) b(%w) b_strides(1, 32) : tensor<8x64xf32>
/// ```
///
/// With the attribute `columns = [first, end]`, the result is only that range of the destination's
/// last axis, and the rest keeps its elements.
///
/// A region, the [`Epilogue`], takes the finished result, seen as a matrix with its last axis as
/// the columns. Its arguments depend on the function's level, and on whether the kernel stages its
/// result:
///
/// | level | in place | staged |
/// | --- | --- | --- |
/// | `kernel` | `(row, column, destination)` | `(row, column, element, destination)` |
/// | `buffer` | `(row, column)` | `(row, column, element)` |
/// | `loop` | `(row_begin, row_end, column_begin, column_end)` | those, `pitch` and `block` |
///
/// A staged `block` starts with its own first element, and its rows are `pitch` elements apart.
pub static CALL: Definition = Definition {
    name: "kernel.call",
    signature: "(destination, (input, [strides..]).., indices.., scalars..) -> destination",
    levels: Level::Kernel..=Level::Loop,
    effects: Effects::FillsDestinations(|_, _| 0..1),
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Outlined,
    typing: Typing::Verifier(verify),
};

/// A `core` op that has a library kernel, with its attributes and the place of its result.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Callee {
    op: Arc<Op>,
    /// Boxed, since few calls have them and every op would grow.
    columns: Option<Box<Range<usize>>>,
}

impl Callee {
    /// The attribute that holds the name, in the generic form.
    pub(crate) const NAME_ATTR: &str = "kernel";
    const COLUMNS_ATTR: &str = "columns";

    /// `None` if the op has no library kernel.
    pub fn new(op: Op) -> Option<Self> {
        op.library_kernel()?;
        Some(Self { op: op.into(), columns: None })
    }

    /// The same op, with its result in these columns of the destination.
    pub fn into_columns(self, columns: Range<usize>) -> Self {
        Self { columns: Some(columns.into()), ..self }
    }

    /// The part of the destination's last axis that the result fills, unless it is all of that.
    pub fn columns(&self) -> Option<Range<usize>> {
        self.columns.as_deref().cloned()
    }

    /// The op that a call computes.
    pub fn op(&self) -> &Op {
        &self.op
    }

    /// The op's name without its dialect, by which the runtime knows the kernel.
    pub fn name(&self) -> &str {
        self.op.name().strip_prefix("core.").expect("library kernels compute core ops")
    }

    /// Its row of the table.
    pub fn kernel(&self) -> &'static Kernel {
        self.op.library_kernel().expect("a callee is made only of an op that has one")
    }

    /// The attributes of the short form, which spells the name apart.
    pub(crate) fn settings(&self) -> Attrs {
        let mut attrs = self.op.attrs();
        if let Some(Range { start, end }) = self.columns() {
            attrs.insert(Self::COLUMNS_ATTR.into(), write_array(&[start, end]));
        }
        attrs
    }

    pub(crate) fn to_attrs(&self) -> Attrs {
        let mut attrs = self.settings();
        attrs.insert(Self::NAME_ATTR.into(), self.name().into());
        attrs
    }

    pub(crate) fn from_attrs(mut attrs: Attrs) -> std::result::Result<Self, String> {
        let Some(Attr::String(name)) = attrs.remove(Self::NAME_ATTR) else {
            return Err(format!("attribute '{}' must be a string", Self::NAME_ATTR));
        };
        let columns: Option<Axes> = take_field(&mut attrs, Self::COLUMNS_ATTR)?;
        let op = Op::from_parts(&format!("core.{name}"), attrs, None)
            .map_err(|complaint| format!("calls '{name}', which {complaint}"))?;
        let callee =
            Self::new(op).ok_or_else(|| format!("calls '{name}', which has no library kernel"))?;
        match columns.as_deref() {
            None => Ok(callee),
            Some(&[first, end]) => Ok(callee.into_columns(first..end)),
            Some(_) => Err(format!("attribute '{}' must be a pair", Self::COLUMNS_ATTR)),
        }
    }
}

/// The operands of a call, in the groups that its kernel's row gives them.
pub struct CallOperands<'a> {
    /// What the kernel fills.
    pub destination: Value,
    /// One for each of [`Kernel::inputs`].
    pub inputs: SmallVec<[CallInput<'a>; 2]>,
    /// One group for each of [`Kernel::indices`].
    pub indices: SmallVec<[ScalarGroup<'a>; 1]>,
    /// One group for each of [`Kernel::scalars`].
    pub scalars: SmallVec<[ScalarGroup<'a>; 1]>,
}

/// One input of a call.
pub struct CallInput<'a> {
    /// What the row says of it.
    pub input: &'static Input,
    /// Its memory, from the first element on.
    pub memory: Value,
    /// One for each axis if it is strided, and otherwise none.
    pub strides: &'a [Value],
}

/// What the row says of a group of scalars, and their values.
pub type ScalarGroup<'a> = (&'static Scalars, &'a [Value]);

impl<'a> CallOperands<'a> {
    /// Groups the operands of a call. That fails only for one that does not verify.
    pub fn new(func: &Func, callee: &Callee, mut operands: &'a [Value]) -> Result<Self> {
        let kernel = callee.kernel();
        let destination = take(&mut operands, 1, "its destination")?[0];
        let mut inputs = SmallVec::new();
        for input in kernel.inputs {
            let memory = take(&mut operands, 1, input.name)?[0];
            let stride_count = match input.layout {
                Layout::RowMajor => 0,
                Layout::Strided => {
                    memory_type(func, memory, input.name)?.rank().expect("memory has a rank")
                }
            };
            let strides = take(&mut operands, stride_count, "strides")?;
            inputs.push(CallInput { input, memory, strides });
        }

        let mut call =
            Self { destination, inputs, indices: SmallVec::new(), scalars: SmallVec::new() };
        let types = call.types(func, callee)?;
        for group in kernel.indices {
            call.indices.push((group, take(&mut operands, (group.count)(&types), group.name)?));
        }
        for group in kernel.scalars {
            call.scalars.push((group, take(&mut operands, (group.count)(&types), group.name)?));
        }
        ensure!(operands.is_empty(), "has {} operands too many", operands.len());
        Ok(call)
    }

    /// Each group that is not empty, with its label in the short form.
    pub(crate) fn labelled(&self) -> Vec<(String, Vec<Value>)> {
        let mut groups = vec![("into".to_owned(), vec![self.destination])];
        for CallInput { input, memory, strides } in &self.inputs {
            groups.push((input.name.to_owned(), vec![*memory]));
            groups.push((format!("{}_strides", input.name), strides.to_vec()));
        }
        for (group, values) in self.indices.iter().chain(&self.scalars) {
            groups.push((group.name.to_owned(), values.to_vec()));
        }
        groups.retain(|(_, values)| !values.is_empty());
        groups
    }

    fn types<'f>(&self, func: &'f Func, callee: &'f Callee) -> Result<CallTypes<'f>> {
        let destination = memory_type(func, self.destination, "its destination")?;
        let mut inputs = SmallVec::new();
        for operand in &self.inputs {
            inputs.push(memory_type(func, operand.memory, operand.input.name)?);
        }
        Ok(CallTypes { op: callee.op(), destination, inputs })
    }
}

/// Takes the next `count` operands, which messages call `what`.
fn take<'a>(operands: &mut &'a [Value], count: usize, what: &str) -> Result<&'a [Value]> {
    operands.split_off(..count).ok_or_else(|| Error::invalid(format!("lacks operands for {what}")))
}

fn memory_type<'f>(func: &'f Func, value: Value, what: &str) -> Result<&'f TensorType> {
    let found = func.ty(value);
    let shaped = found.as_shaped().filter(|shaped| shaped.rank() > Some(0));
    shaped.ok_or_else(|| Error::invalid(format!("needs memory as {what}, not {found}")))
}

fn verify(site: &Site) -> Result<()> {
    attributes!(Op::LibraryCall { callee } = site.op());
    let call = CallOperands::new(site.func, callee, site.operands())?;
    for input in &call.inputs {
        site.are_indices(input.strides, "a stride")?;
    }
    let types = call.types(site.func, callee)?;
    for (group, values) in call.indices.iter().chain(&call.scalars) {
        for &value in *values {
            site.has_type(value, &Type::scalar((group.element)(&types)), group.name)?;
        }
    }
    let result = match callee.columns() {
        Some(columns) => type_of_columns(callee, types.destination, columns)?,
        None => types.destination.clone(),
    };
    let inputs = SmallVec::from_slice(&types.inputs);
    (callee.kernel().verify)(&CallTypes { op: types.op, destination: &result, inputs })?;

    // On buffers the destination is written in place.
    let updated = if site.func.level() == Level::Kernel {
        vec![site.ty(call.destination).clone()]
    } else {
        Vec::new()
    };
    compatible(&site.func.types(site.results()), &updated, "its results")?;
    let name = callee.name();
    match (site.regions(), callee.kernel().epilogue) {
        ([], Epilogue::None | Epilogue::InPlace) => Ok(()),
        ([], Epilogue::Staged(_)) => {
            Err(Error::invalid(format!("calls '{name}', which needs an epilogue")))
        }
        ([_], Epilogue::None) => {
            Err(Error::invalid(format!("calls '{name}', which takes no epilogue")))
        }
        (&[region], kind) => verify_epilogue(site, region, kind, &updated),
        _ => Err(Error::invalid("takes at most one region")),
    }
}

/// The type of a result that fills some columns of its destination.
fn type_of_columns(
    callee: &Callee,
    destination: &TensorType,
    columns: Range<usize>,
) -> Result<TensorType> {
    let name = callee.name();
    ensure!(callee.kernel().writes_columns, "calls '{name}', which fills all of its destination");
    let dims = destination.dims().expect("memory has a rank");
    let (last, rows) = dims.split_last().expect("memory has an axis");
    let are_inside = last.as_static().is_some_and(|extent| columns.end <= extent as usize);
    ensure!(
        are_inside && !columns.is_empty(),
        "needs columns within a static last axis of its destination"
    );
    let width = Dim::Static(columns.len() as i64);
    Ok(TensorType::ranked(destination.element(), rows.iter().copied().chain([width])))
}

fn verify_epilogue(site: &Site, region: Region, kind: Epilogue, updated: &[Type]) -> Result<()> {
    let takes_a_block = site.func.level() == Level::Loop;
    let others = site.takes_indices(region, if takes_a_block { 4 } else { 2 })?;
    let mut expected = match kind {
        Epilogue::Staged(element) if takes_a_block => {
            vec![Type::index(), Type::Buffer(TensorType::ranked(element, [Dim::Dynamic]))]
        }
        Epilogue::Staged(element) => vec![Type::scalar(element)],
        Epilogue::InPlace | Epilogue::None => Vec::new(),
    };
    expected.extend_from_slice(updated);
    compatible(&site.func.types(others), &expected, "the arguments of its epilogue")?;
    site.yields_nothing(region)
}
