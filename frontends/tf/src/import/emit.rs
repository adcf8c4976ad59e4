//! Writes a graph as a function, and each of its dataflow loops and conditionals as an op that
//! refers to more.

use indexmap::IndexSet;
use rustc_hash::{FxHashMap, FxHashSet};
use tenon_ir::{Attr, Attrs, Func, Loc, NewOp, Op, Point, TensorType, Type, Value};

use super::Importer;
use super::graph::{Graph, NodeId, Tensor};
use super::results;
use super::structure::{Construct, Scope, Step, Structure};
use crate::Result;
use crate::ops::is_random;
use crate::support::changes_resource;

/// A function with these arguments that runs all that is reached in the graph.
pub(super) fn function(
    importer: &mut Importer,
    name: &str,
    graph: &Graph,
    args: Vec<Type>,
    results: &[Tensor],
) -> Result<Func> {
    let structure = &Structure::new(graph)?;
    let joined = structure.with_joins();
    let restructured = joined.as_ref().map(Structure::new).transpose()?;
    let structure = restructured.as_ref().unwrap_or(structure);
    let graph = structure.graph;
    let enclosed = results.iter().find(|&&result| structure.scope_of(result).is_some());
    if let Some(node) = enclosed.and_then(|result| result.node()) {
        return Err(
            graph.fault(node, "it lies inside a loop or a branch, so it cannot be an output")
        );
    }
    let mut params = (0..args.len()).map(Tensor::Arg).collect::<IndexSet<_>>();
    let types = params.iter().copied().zip(args).collect();
    let mut emitter = Emitter { importer, structure, graph, types, impure: FxHashSet::default() };
    let (body, results) =
        emitter.body(name, None, &mut params, structure.nodes_in(None).collect(), results)?;
    Ok(emitter.finish(body, &params, &results))
}

struct Emitter<'a, 'm> {
    importer: &'a mut Importer<'m>,
    structure: &'a Structure<'a>,
    graph: &'a Graph<'a>,
    /// The type that each tensor has as an argument.
    types: FxHashMap<Tensor, Type>,
    /// The nodes so far that change a resource or draw random numbers.
    impure: FxHashSet<NodeId>,
}

/// The tensors that are the arguments of all functions of one construct. What any of them captures
/// is appended.
type Params = IndexSet<Tensor>;

/// A function under construction.
struct OpenFunc {
    func: Func,
    scope: Scope,
    values: FxHashMap<Tensor, Value>,
}

impl Emitter<'_, '_> {
    /// Starts a function that computes `results`, and runs the nodes `roots`, in one scope.
    fn body(
        &mut self,
        name: &str,
        scope: Scope,
        params: &mut Params,
        mut roots: Vec<NodeId>,
        results: &[Tensor],
    ) -> Result<(OpenFunc, Vec<Value>)> {
        let mut body = OpenFunc { func: Func::new(name), scope, values: FxHashMap::default() };
        roots.extend(results.iter().filter_map(|result| result.node()));
        for step in self.structure.steps_for(scope, roots) {
            match *step {
                Step::Node(node) => self.node(&mut body, params, node)?,
                Step::Construct { first_arm, .. } if first_arm == scope => {}
                Step::Construct { construct, first_arm, ref closers } => match construct {
                    Construct::Loop(_) => self.while_loop(&mut body, params, first_arm, closers)?,
                    _ => self.conditional(&mut body, params, construct, first_arm, closers)?,
                },
            }
        }
        let results = results.iter().map(|&result| self.contents(&mut body, params, result));
        let results = results.collect::<Result<_>>()?;
        Ok((body, results))
    }

    /// The value of a tensor or, if it is a reference, what its variable holds by now.
    fn contents(&self, body: &mut OpenFunc, params: &mut Params, tensor: Tensor) -> Result<Value> {
        let value = self.values(body, params, [tensor])?[0];
        let variable = self.structure.resolve(tensor).node();
        let Some(variable) = variable.filter(|_| self.structure.is_reference(tensor)) else {
            return Ok(value);
        };
        let ty = results::types(self.graph.def(variable)).and_then(|mut types| types.pop());
        let read = NewOp::new(source("tf.ReadVariableOp", []), &[value], &self.graph.loc(variable));
        Ok(body.func.insert_value(Point::End(body.func.body()), read, ty.unwrap_or(Type::Any)))
    }

    fn finish(&self, mut body: OpenFunc, params: &Params, results: &[Value]) -> Func {
        self.declare(&mut body.func, params);
        body.func.set_result_types(body.func.types(results));
        body.func
            .insert(Point::End(body.func.body()), NewOp::new(Op::Return, results, &Loc::default()));
        body.func
    }

    /// Gives a function the arguments that it still lacks.
    fn declare(&self, func: &mut Func, params: &Params) {
        for param in &params[func.args(func.body()).len()..] {
            func.add_arg(func.body(), self.types.get(param).cloned().unwrap_or(Type::Any));
        }
    }

    fn values(
        &self,
        body: &mut OpenFunc,
        params: &mut Params,
        tensors: impl IntoIterator<Item = Tensor>,
    ) -> Result<Vec<Value>> {
        let value = |tensor| {
            let tensor = self.structure.resolve(tensor);
            if let Some(&value) = body.values.get(&tensor) {
                return Ok(value);
            }
            if let Some(node) =
                tensor.node().filter(|_| body.scope.is_none() || !self.types.contains_key(&tensor))
            {
                return Err(self.graph.fault(node, "its result is read where it has no value"));
            }
            let (index, _) = params.insert_full(tensor);
            self.declare(&mut body.func, params);
            Ok(body.func.args(body.func.body())[index])
        };
        tensors.into_iter().map(value).collect()
    }

    /// Appends an op, whose results are the values of `tensors`.
    fn append(
        &mut self,
        body: &mut OpenFunc,
        op: NewOp,
        tensors: impl IntoIterator<Item = Tensor>,
    ) -> Vec<Value> {
        let id = body.func.insert(Point::End(body.func.body()), op);
        let results = body.func.results(id).to_vec();
        for (tensor, &value) in tensors.into_iter().zip(&results) {
            self.define(body, tensor, value);
        }
        results
    }

    fn define(&mut self, body: &mut OpenFunc, tensor: Tensor, value: Value) {
        body.values.insert(tensor, value);
        self.types.insert(tensor, shapeless(body.func.ty(value)));
    }

    fn node(&mut self, body: &mut OpenFunc, params: &mut Params, node: NodeId) -> Result<()> {
        if matches!(
            self.graph.op(node),
            "Enter" | "Switch" | "_SwitchN" | "Merge" | "LoopCond" | "NoOp" | "ControlTrigger"
        ) {
            return Ok(());
        }
        // Two functions that need a node each have a copy, which is harmless only if it is pure.
        let op = self.graph.op(node);
        if (changes_resource(op) || is_random(op)) && !self.impure.insert(node) {
            let cause = "it must run once, but two parts of a loop or a branch both need it";
            return Err(self.graph.fault(node, cause));
        }
        let operands = self.values(body, params, self.graph.inputs(node).iter().copied())?;
        let (op, mut types) = self.importer.op(self.graph, node)?;
        let first_result = Tensor::Result(node, 0);
        if self.structure.resolve(first_result) == first_result
            && self.structure.is_reference(first_result)
        {
            types = vec![Type::Resource(None)];
        }
        if matches!(self.graph.op(node), "Identity" | "IdentityN") {
            // A TensorArray's flow is declared a float, but carries the list.
            for (ty, given) in types.iter_mut().zip(body.func.types(&operands)) {
                if matches!(given, Type::Variant(_)) {
                    *ty = given;
                }
            }
        }
        let op = NewOp::new(op, &operands, &self.graph.loc(node)).results(types);
        self.append(body, op, (0..).map(|index| Tensor::Result(node, index)));
        Ok(())
    }

    fn conditional(
        &mut self,
        outer: &mut OpenFunc,
        outer_params: &mut Params,
        construct: Construct,
        first_arm: Scope,
        merges: &[NodeId],
    ) -> Result<()> {
        let graph = self.graph;
        let structure = self.structure;
        let mut params = Params::new();
        let mut arms = Vec::new();
        if !structure.is_in_loop(first_arm) {
            // A gradient's arm runs the forward loop again if it is cut off from the first run. Its
            // pops then take only what that second run has pushed.
            self.impure.retain(|&node| graph.op(node) != "StackPushV2");
        }
        for (index, scope) in structure.arms_from(first_arm).enumerate() {
            let inputs = merges.iter().flat_map(|&merge| graph.inputs(merge)).copied();
            let results: Vec<_> =
                inputs.filter(|&input| structure.scope_of(input) == scope).collect();
            let controls =
                merges.iter().flat_map(|&merge| graph.controls(merge)).copied().collect();
            let name =
                self.importer.names.fresh(&format!("{}/arm{index}", graph.def(merges[0]).name))?;
            arms.push(self.body(&name, scope, &mut params, controls, &results)?);
        }
        let types: Vec<_> = arms[0].0.func.types(&arms[0].1).iter().map(shapeless).collect();
        let arms = arms
            .into_iter()
            .map(|(body, results)| self.finish(body, &params, &results))
            .collect::<Vec<_>>();
        let symbols: Vec<_> = arms.into_iter().map(|func| self.importer.add(func)).collect();
        let (op, selector) = match construct {
            Construct::Case(index, _) => {
                (source("tf.Case", [("branches", Attr::array(symbols))]), index)
            }
            Construct::If(predicate) => (
                source("tf.If", ["else_branch", "then_branch"].into_iter().zip(symbols)),
                predicate,
            ),
            Construct::Loop(entry) => return Err(graph.fault(entry, "a loop has no arms")),
        };
        let operands = self.values(outer, outer_params, [selector].into_iter().chain(params))?;
        let op = NewOp::new(op, &operands, &graph.loc(merges[0])).results(types);
        let merges = merges.iter().filter(|&&closer| !graph.is_join(closer));
        self.append(outer, op, merges.map(|&merge| Tensor::Result(merge, 0)));
        Ok(())
    }

    fn while_loop(
        &mut self,
        outer: &mut OpenFunc,
        outer_params: &mut Params,
        scope: Scope,
        closers: &[NodeId],
    ) -> Result<()> {
        let graph = self.graph;
        let structure = self.structure;
        let mut params = Params::new();
        let mut initial = Vec::new();
        let mut next = Vec::new();
        for merge in structure.nodes_in(scope) {
            let Some((entry, back)) = structure.loop_variable(merge) else {
                continue;
            };
            initial.push(self.contents(outer, outer_params, graph.input(entry, 0)?)?);
            self.types
                .insert(Tensor::Result(merge, 0), shapeless(outer.func.ty(initial[params.len()])));
            params.insert(Tensor::Result(merge, 0));
            next.push(graph.input(back, 0)?);
        }
        let test = match *structure
            .nodes_in(scope)
            .filter(|&node| graph.op(node) == "LoopCond")
            .collect::<Vec<_>>()
        {
            [test] => test,
            _ => return Err(graph.fault(closers[0], "its loop needs exactly one LoopCond")),
        };
        let name = &graph.def(test).name;
        let cond = self.importer.names.fresh(&format!("{name}/cond"))?;
        let body = format!("{name}/body");
        let body = self.importer.names.fresh(&body)?;
        let (cond, go_on) =
            self.body(&cond, scope, &mut params, Vec::new(), &[Tensor::Result(test, 0)])?;
        let (mut body, mut results) =
            self.body(&body, scope, &mut params, closers.to_vec(), &next)?;

        let captured: Vec<_> = params[initial.len()..].iter().copied().collect();
        results.extend(self.values(&mut body, &mut params, captured.iter().copied())?);
        initial.extend(self.values(outer, outer_params, captured)?);
        let funcs = [self.finish(cond, &params, &go_on), self.finish(body, &params, &results)];
        let op = source(
            "tf.While",
            ["cond", "body"].into_iter().zip(funcs.map(|func| self.importer.add(func))),
        );
        let types: Vec<_> = outer.func.types(&initial).iter().map(shapeless).collect();
        let finals =
            self.append(outer, NewOp::new(op, &initial, &graph.loc(test)).results(types), []);

        for &exit in closers.iter().filter(|&&node| graph.op(node) == "Exit") {
            let variable = params.get_index_of(&structure.resolve(graph.input(exit, 0)?));
            let variable = variable
                .ok_or_else(|| graph.fault(exit, "its input is not a variable of its loop"))?;
            self.define(outer, Tensor::Result(exit, 0), finals[variable]);
        }
        Ok(())
    }
}

fn source<'a>(name: &str, attrs: impl IntoIterator<Item = (&'a str, Attr)>) -> Op {
    Op::source(name, attrs.into_iter().map(|(name, attr)| (name.into(), attr)).collect::<Attrs>())
}

/// What holds for a value of this type on every path and in every iteration.
fn shapeless(ty: &Type) -> Type {
    match ty {
        Type::Tensor(tensor) => TensorType::unranked(tensor.element()).into(),
        Type::Resource(_) => Type::Resource(None),
        other => other.clone(),
    }
}
