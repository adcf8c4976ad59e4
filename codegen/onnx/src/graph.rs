//! Appends nodes to the innermost of the graphs under construction.

use std::cell::{Cell, RefCell};

use tenon_ir::{Dense, ElementType, Number, Type};
use tenon_onnx_format::wire::attribute::Kind;
use tenon_onnx_format::{element, wire};

use crate::{Result, refuse, types};

/// Protobuf readers stop at 100 levels of messages, and each subgraph takes three.
const MAX_DEPTH: usize = 30;

pub(crate) type Name = String;

pub(crate) fn int(name: &str, int: i64) -> wire::Attribute {
    wire::Attribute { int, ..attribute(name, Kind::Int) }
}

pub(crate) fn ints(name: &str, values: impl IntoIterator<Item = usize>) -> wire::Attribute {
    wire::Attribute {
        ints: values.into_iter().map(|value| value as i64).collect(),
        ..attribute(name, Kind::Ints)
    }
}

pub(crate) fn string(name: &str, value: &'static str) -> wire::Attribute {
    wire::Attribute { string: value.into(), ..attribute(name, Kind::String) }
}

fn attribute(name: &str, kind: Kind) -> wire::Attribute {
    wire::Attribute { name: name.into(), kind: kind.into(), ..Default::default() }
}

/// What fills a subgraph, given the names of its inputs.
pub(crate) type Subgraph<'a> = &'a dyn Fn(&[Name]) -> Result<Vec<Name>>;

pub(crate) struct Graphs {
    /// Starts every name that is made up, and none of the model's own.
    prefix: String,
    count: Cell<usize>,
    nodes: RefCell<Vec<wire::Node>>,
    depth: Cell<usize>,
}

impl Graphs {
    pub(crate) fn avoiding<'a>(names: impl Iterator<Item = &'a Name>) -> Self {
        let longest = names.map(|name| name.bytes().take_while(|&byte| byte == b'_').count()).max();
        Self {
            prefix: "_".repeat(longest.unwrap_or(0) + 1),
            count: 0.into(),
            nodes: RefCell::default(),
            depth: 0.into(),
        }
    }

    pub(crate) fn take_nodes(&self) -> Vec<wire::Node> {
        self.nodes.take()
    }

    fn fresh(&self) -> Name {
        format!("{}{}", self.prefix, self.count.replace(self.count.get() + 1))
    }

    fn push(
        &self,
        operator: &str,
        inputs: &[&Name],
        outputs: Vec<Name>,
        attributes: Vec<wire::Attribute>,
    ) {
        let inputs = inputs.iter().map(|&input| input.clone()).collect();
        self.nodes.borrow_mut().push(wire::Node {
            operator: operator.into(),
            inputs,
            outputs,
            attributes,
            ..Default::default()
        });
    }

    pub(crate) fn multi(
        &self,
        operator: &str,
        inputs: &[&Name],
        count: usize,
        attributes: Vec<wire::Attribute>,
    ) -> Vec<Name> {
        let outputs: Vec<_> = (0..count).map(|_| self.fresh()).collect();
        self.push(operator, inputs, outputs.clone(), attributes);
        outputs
    }

    pub(crate) fn with(
        &self,
        operator: &str,
        inputs: &[&Name],
        attributes: Vec<wire::Attribute>,
    ) -> Name {
        self.multi(operator, inputs, 1, attributes).remove(0)
    }

    pub(crate) fn node(&self, operator: &str, inputs: &[&Name]) -> Name {
        self.with(operator, inputs, vec![])
    }

    pub(crate) fn rename(&self, value: &Name, name: &Name) {
        self.push("Identity", &[value], vec![name.clone()], vec![]);
    }

    pub(crate) fn constant(&self, value: &Dense) -> Result<Name> {
        Ok(self.literal(types::tensor("", value)?))
    }

    fn literal(&self, tensor: wire::Tensor) -> Name {
        self.with(
            "Constant",
            &[],
            vec![wire::Attribute { tensor: Some(tensor), ..attribute("value", Kind::Tensor) }],
        )
    }

    pub(crate) fn scalar(&self, element: ElementType, value: impl Into<Number>) -> Name {
        let raw = Dense::scalar(element, value).bytes().clone();
        self.literal(wire::Tensor { element: element::code(element), raw, ..Default::default() })
    }

    pub(crate) fn index(&self, value: i64) -> Name {
        self.scalar(ElementType::I64, value)
    }

    pub(crate) fn indices(&self, values: impl IntoIterator<Item = i64>) -> Name {
        let vector = Dense::vector(ElementType::I64, values);
        let shape = vector.shape().into();
        let raw = vector.bytes().clone();
        self.literal(wire::Tensor {
            element: element::code(ElementType::I64),
            shape,
            raw,
            ..Default::default()
        })
    }

    pub(crate) fn cast(&self, x: &Name, to: ElementType) -> Name {
        self.with("Cast", &[x], vec![int("to", element::code(to).into())])
    }

    pub(crate) fn cast_if_other(&self, x: &Name, from: ElementType, to: ElementType) -> Name {
        if from == to { x.clone() } else { self.cast(x, to) }
    }

    pub(crate) fn unsqueeze(&self, x: &Name, axes: impl IntoIterator<Item = i64>) -> Name {
        self.node("Unsqueeze", &[x, &self.indices(axes)])
    }

    pub(crate) fn concat(&self, parts: &[Name], axis: i64) -> Name {
        self.with("Concat", &Vec::from_iter(parts), vec![int("axis", axis)])
    }

    /// A vector of scalars; of indices, if there are none.
    pub(crate) fn pack<'a>(&self, scalars: impl IntoIterator<Item = &'a Name>) -> Name {
        let parts: Vec<_> = scalars.into_iter().map(|scalar| self.unsqueeze(scalar, [0])).collect();
        if parts.is_empty() { self.indices([]) } else { self.concat(&parts, 0) }
    }

    pub(crate) fn dim(&self, x: &Name, axis: i64) -> Name {
        self.node("Gather", &[&self.node("Shape", &[x]), &self.index(axis)])
    }

    pub(crate) fn iota(&self, size: &Name) -> Name {
        self.node("Range", &[&self.index(0), size, &self.index(1)])
    }

    /// Indices of which the negative ones are out of range for any extent. ONNX would count them
    /// from the end.
    pub(crate) fn without_wrapping(&self, indices: &Name) -> Name {
        self.node(
            "Where",
            &[&self.node("Less", &[indices, &self.index(0)]), &self.index(i64::MAX), indices],
        )
    }

    /// Whether no element of a mask is true.
    pub(crate) fn none_of(&self, mask: &Name) -> Name {
        let count =
            self.with("ReduceSum", &[&self.cast(mask, ElementType::I64)], vec![int("keepdims", 0)]);
        self.node("Equal", &[&count, &self.index(0)])
    }

    pub(crate) fn transpose(&self, x: &Name, perm: impl IntoIterator<Item = usize>) -> Name {
        self.with("Transpose", &[x], vec![ints("perm", perm)])
    }

    pub(crate) fn zeros(&self, element: ElementType, shape: &Name) -> Name {
        self.cast(&self.node("ConstantOfShape", &[shape]), element)
    }

    pub(crate) fn empty_sequence(&self, element: ElementType) -> Name {
        self.with("SequenceEmpty", &[], vec![int("dtype", element::code(element).into())])
    }

    /// ONNX has no assertion, so this is a Gather that is out of range unless the condition holds.
    pub(crate) fn assert(&self, condition: &Name, message: &str) {
        let position = self.cast(&self.node("Not", &[condition]), ElementType::I64);
        let result = self.node("Gather", &[&self.indices([0]), &position]);
        if let Some(node) = self.nodes.borrow_mut().last_mut() {
            node.name = format!("check {result}: {message}");
        }
    }

    /// A graph attribute whose inputs and outputs have these types.
    pub(crate) fn subgraph(
        &self,
        name: &str,
        inputs: &[Type],
        outputs: &[Type],
        body: Subgraph,
    ) -> Result<wire::Attribute> {
        if self.depth.get() >= MAX_DEPTH {
            return refuse(format!("control flow that nests more than {MAX_DEPTH} deep"));
        }
        let outer = self.nodes.take();
        let args = Vec::from_iter(inputs.iter().map(|_| self.fresh()));
        self.depth.update(|depth| depth + 1);
        let results: Vec<_> =
            body(&args)?.iter().map(|result| self.node("Identity", &[result])).collect();
        self.depth.update(|depth| depth - 1);
        let declare = |names: &[Name], types: &[Type]| {
            names.iter().zip(types).map(|(name, ty)| types::inner(name, ty)).collect::<Result<_>>()
        };
        let inputs = declare(&args, inputs)?;
        let outputs = declare(&results, outputs)?;
        let graph = wire::Graph {
            name: self.fresh(),
            nodes: self.nodes.replace(outer),
            inputs,
            outputs,
            ..Default::default()
        };
        Ok(wire::Attribute { graph: Some(graph), ..attribute(name, Kind::Graph) })
    }

    pub(crate) fn if_else(
        &self,
        condition: &Name,
        types: &[Type],
        if_true: Subgraph,
        if_false: Subgraph,
    ) -> Result<Vec<Name>> {
        let arms = vec![
            self.subgraph("then_branch", &[], types, if_true)?,
            self.subgraph("else_branch", &[], types, if_false)?,
        ];
        Ok(self.multi("If", &[condition], types.len(), arms))
    }

    /// `body` gets the iteration's number, its condition and the carried values, and gives the last
    /// two anew.
    pub(crate) fn repeat(
        &self,
        limit_and_condition: [&Name; 2],
        initial: &[Name],
        types: &[Type],
        body: Subgraph,
    ) -> Result<Vec<Name>> {
        let inputs = [&[Type::index(), Type::scalar(ElementType::Bool)], types].concat();
        let mut body = self.subgraph("body", &inputs, &inputs[1..], body)?;
        // Runtimes learn the rank of these two from their declarations.
        for (declared, ty) in
            body.graph.iter_mut().flat_map(|graph| &mut graph.inputs).zip(&inputs[..2])
        {
            *declared = types::port(&declared.name, ty)?;
        }
        Ok(self.multi(
            "Loop",
            &Vec::from_iter(limit_and_condition.into_iter().chain(initial)),
            types.len(),
            vec![body],
        ))
    }
}
