//! Writes a legalised function as an ONNX model. Internal to Tenon.
//!
//! Inside the model every tensor has one of the few element types for which runtimes have every
//! kernel; see [`types::carrier`]. What ONNX cannot express is refused, naming the node.

mod control;
mod elementwise;
mod graph;
mod indexing;
mod item_shape;
mod lists;
mod products;
mod reductions;
mod sign_bits;
mod types;
mod views;

use prost::Message;
use rustc_hash::FxHashMap;
use tenon_ir::{Attr, Diagnostic, Func, LibraryOp, Op, OpId, Region, Type, Value};
use tenon_onnx_format::wire;

use graph::{Graphs, Name};
use sign_bits::FloatBits;

const OPSET: i64 = 18;
const IR_VERSION: i64 = 8;

/// The cause of a refusal, which the caller places.
type Result<T> = std::result::Result<T, Refusal>;

enum Refusal {
    Cause(String),
    Placed(Diagnostic),
}

fn refuse<T>(what: impl std::fmt::Display) -> Result<T> {
    Err(Refusal::Cause(format!("{what} cannot be exported to ONNX")))
}

/// The serialised model, with the function's input and output names.
pub fn export(func: &Func) -> std::result::Result<Vec<u8>, Diagnostic> {
    let inputs = port_names(func, "inputs");
    let outputs = port_names(func, "outputs");
    let graphs = Graphs::avoiding(inputs.iter().chain(&outputs));
    let exporter =
        Exporter { func, g: graphs, names: Default::default(), float_bits: Default::default() };
    let graph = exporter.main(&inputs, &outputs).map_err(|refusal| match refusal {
        Refusal::Cause(cause) => Diagnostic::new(func.own_loc(), cause),
        Refusal::Placed(diagnostic) => diagnostic,
    })?;
    let opsets = vec![wire::Opset { version: OPSET, ..Default::default() }];
    let model =
        wire::Model { ir_version: IR_VERSION, graph: Some(graph), opsets, ..Default::default() };
    match i32::try_from(model.encoded_len()) {
        Ok(_) => Ok(model.encode_to_vec()),
        Err(_) => Err(Diagnostic::new(
            func.own_loc(),
            "the model is larger than the 2 GiB that an ONNX file can hold",
        )),
    }
}

/// No names, if the function does not have the attribute.
fn port_names(func: &Func, attr: &str) -> Vec<Name> {
    let names = func.attrs().get(attr).and_then(Attr::as_array).unwrap_or_default();
    names.iter().filter_map(Attr::as_str).map(Name::from).collect()
}

struct Exporter<'f> {
    func: &'f Func,
    g: Graphs,
    names: std::cell::RefCell<FxHashMap<Value, Name>>,
    /// The values that have no name, since they are made of the bits of floats.
    float_bits: std::cell::RefCell<FxHashMap<Value, FloatBits>>,
}

impl Exporter<'_> {
    fn main(&self, inputs: &[Name], outputs: &[Name]) -> Result<wire::Graph> {
        let func = self.func;
        let g = &self.g;
        let body = self.func.body();
        let Some(returned) = func.yielded(body) else {
            return refuse("a model that always fails");
        };
        if (inputs.len(), outputs.len()) != (func.args(body).len(), returned.len()) {
            return refuse("a function without names for its inputs and outputs");
        }
        let mut graph = wire::Graph { name: "main".into(), ..Default::default() };
        let mut args = Vec::new();
        for (name, &arg) in inputs.iter().zip(func.args(body)) {
            graph.inputs.push(types::port(name, func.ty(arg))?);
            let default = func
                .attrs()
                .get("defaults")
                .and_then(|defaults| defaults.as_dict()?.get(name.as_str())?.as_dense());
            graph.initializers.extend(default.map(|value| types::tensor(name, value)).transpose()?);
            args.push(self.converted(name, func.ty(arg), true)?);
        }
        for ((name, &value), result) in outputs.iter().zip(returned).zip(self.region(body, &args)?)
        {
            if graph.outputs.iter().any(|earlier| earlier.name == *name) {
                continue;
            }
            graph.outputs.push(types::port(name, func.ty(value))?);
            match inputs.iter().position(|input| input == name) {
                Some(position) if func.args(body)[position] == value => {}
                Some(_) => return refuse(format!("an output with the name of the input {name:?}")),
                None => g.rename(&self.converted(&result, func.ty(value), false)?, name),
            }
        }
        Ok(wire::Graph { nodes: g.take_nodes(), ..graph })
    }

    /// A value of the model's interface, in the form that it has inside the model, or back.
    fn converted(&self, name: &Name, ty: &Type, inward: bool) -> Result<Name> {
        match (ty, ty.element().map(|element| Ok((element, types::carrier(element)?))).transpose()?)
        {
            (Type::List(_), Some((element, carrier))) if element == carrier => {
                if inward {
                    self.list_from_items(name, element, None)
                } else {
                    self.items(name, element, None)
                }
            }
            (_, Some((element, carrier))) if element == carrier => Ok(name.clone()),
            (Type::Tensor(_), Some((element, carrier))) => {
                Ok(self.g.cast(name, if inward { carrier } else { element }))
            }
            _ => refuse(format!("an input or output of type {ty}")),
        }
    }

    /// Emits a region's ops into the current graph, and gives what it yields: nothing if it fails.
    fn region(&self, region: Region, args: &[Name]) -> Result<Vec<Name>> {
        let func = self.func;
        self.bind(func.args(region), args);
        for id in func.ops(region).filter(|&id| !func.op(id).is_terminator()) {
            self.emit(id).map_err(|refusal| match refusal {
                Refusal::Cause(cause) => Refusal::Placed(Diagnostic::new(func.loc(id), cause)),
                placed => placed,
            })?;
        }
        self.lookup(func.yielded(region).unwrap_or_default())
    }

    fn emit(&self, id: OpId) -> Result<()> {
        if self.touches_float_bits(id) {
            return self.follow_float_bits(id);
        }
        let results = self.op(id, &self.lookup(self.func.operands(id))?)?;
        self.bind(self.func.results(id), &results);
        Ok(())
    }

    fn bind(&self, values: &[Value], names: &[Name]) {
        self.names.borrow_mut().extend(values.iter().copied().zip(names.iter().cloned()));
    }

    fn lookup(&self, values: &[Value]) -> Result<Vec<Name>> {
        if values.iter().any(|value| self.float_bits.borrow().contains_key(value)) {
            return refuse(sign_bits::UNREADABLE);
        }
        Ok(values.iter().map(|value| self.names.borrow()[value].clone()).collect())
    }

    /// The rank of an op's operand.
    fn rank(&self, id: OpId, operand: usize) -> usize {
        self.func
            .ty(self.func.operands(id)[operand])
            .rank()
            .expect("the operands of a core op have known ranks")
    }

    /// The element type of an op's operand.
    fn element(&self, id: OpId, operand: usize) -> Result<tenon_ir::ElementType> {
        let ty = self.func.ty(self.func.operands(id)[operand]);
        ty.element().map_or_else(|| refuse(format!("a value of type {ty}")), Ok)
    }

    fn op(&self, id: OpId, operands: &[Name]) -> Result<Vec<Name>> {
        let op = self.func.op(id);
        let result = match op {
            Op::If | Op::Switch => return self.branch(id, &operands[0]),
            Op::While => return self.while_loop(id, operands),
            Op::Check { message } => {
                self.g.assert(&operands[0], message);
                return Ok(vec![]);
            }
            Op::Dispatch { .. } => {
                return refuse("an op on a rank or on axes that are known only at run time");
            }
            Op::Constant { value } => self.g.cast_if_other(
                &self.g.constant(value)?,
                value.element(),
                types::carrier(value.element())?,
            ),
            Op::Gather { follows, wrap } => self.gather(id, operands, follows, *wrap),
            Op::Scatter { follows, wrap, combine } => {
                self.scatter(id, operands, follows, *wrap, *combine)?
            }
            Op::Reduce { .. }
            | Op::Scan { .. }
            | Op::Library(LibraryOp::Argsort { .. })
            | Op::NonZero => self.reduction(id, operands)?,
            Op::Library(_) | Op::Strings(_) => return refuse(op.name()),
            Op::MatMul | Op::Conv { .. } | Op::ConvTranspose { .. } => {
                self.product(id, operands)?
            }
            _ if op.is_elementwise() => self.elementwise(id, operands)?,
            _ if op.name().starts_with("core.list_") => self.list(id, operands)?,
            _ => self.view(id, operands)?,
        };
        Ok(vec![result])
    }
}
