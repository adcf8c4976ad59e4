//! Finds the loops and conditionals that TensorFlow 1 spells as dataflow.
//!
//! Every node runs in one *scope*: the top level, a loop, or one arm of a conditional. `Enter` and
//! `Switch` lead into a scope and `Exit` and `Merge` out of it; any other node is in the innermost
//! scope that an edge comes from. A graph whose scopes do not nest is refused.

use indexmap::{IndexMap, IndexSet};
use tenon_ir::limits::MAX_NESTING;

use super::graph::{Graph, NodeId, Tensor};
use super::schedule;
use crate::Result;
use crate::proto::DataType;
use crate::proto::attr_value::Value;
use crate::support::writes_variable;

/// `None` is the top level.
pub(super) type Scope = Option<usize>;

/// A loop or a conditional.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Construct {
    /// Told apart by one of its `Enter` nodes.
    Loop(NodeId),
    /// Arm 0 runs if the predicate is false.
    If(Tensor),
    Case(Tensor, usize),
}

/// One arm of a construct; a loop has only one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Arm {
    parent: Scope,
    construct: Construct,
    index: usize,
}

/// What becomes one op.
pub(super) enum Step {
    Node(NodeId),
    /// `closers` are a conditional's `Merge` nodes and joins, or a loop's `Exit` and `NextIteration` nodes.
    Construct {
        construct: Construct,
        first_arm: Scope,
        closers: Vec<NodeId>,
    },
}

pub(super) struct Structure<'a> {
    pub graph: &'a Graph<'a>,
    /// Whether the graph writes variables, so that it matters which tensors refer to one.
    has_writes: bool,
    arms: IndexSet<Arm>,
    scopes: Vec<Scope>,
    /// For a node that only hands a tensor on, that tensor.
    aliases: Vec<Option<Tensor>>,
    /// The same, looking through `Identity` too.
    origins: Vec<Option<Tensor>>,
    /// For a node that closes a construct, the construct's first arm.
    closes: Vec<Scope>,
    steps: Vec<Step>,
    step_of: Vec<usize>,
}

impl<'a> Structure<'a> {
    pub fn new(graph: &'a Graph<'a>) -> Result<Self> {
        let mut structure = Self {
            graph,
            has_writes: graph.reached().any(|node| writes_variable(graph.op(node))),
            arms: IndexSet::new(),
            scopes: vec![None; graph.len()],
            aliases: vec![None; graph.len()],
            origins: vec![None; graph.len()],
            closes: vec![None; graph.len()],
            steps: Vec::new(),
            step_of: vec![0; graph.len()],
        };
        let frame = |node| match (graph.op(node), graph.attr(node, "frame_name")) {
            ("Enter", Some(Value::S(name))) => Some(name),
            _ => None,
        };
        for step in schedule::steps(graph, frame, |_| false)? {
            match graph.op(step[0]) {
                "Enter" => structure.place_entries(&step)?,
                _ => structure.place(step[0])?,
            }
        }
        structure.order()?;
        Ok(structure)
    }

    /// Groups the closers into ops. Two conditionals with one predicate share an op unless one
    /// needs the other.
    fn order(&mut self) -> Result<()> {
        let may_split = |arm: usize| !matches!(self.arms[arm].construct, Construct::Loop(_));
        for nodes in schedule::steps(self.graph, |node| self.closes[node], may_split)? {
            for &node in &nodes {
                self.step_of[node] = self.steps.len();
            }
            self.steps.push(match self.closes[nodes[0]] {
                Some(arm) => Step::Construct {
                    construct: self.arms[arm].construct,
                    first_arm: Some(arm),
                    closers: nodes,
                },
                None => Step::Node(nodes[0]),
            });
        }
        Ok(())
    }

    fn place_entries(&mut self, entries: &[NodeId]) -> Result<()> {
        let outer =
            entries.iter().map(|&entry| self.incoming_scope(entry)).collect::<Result<Vec<_>>>()?;
        let parent = self.innermost(entries[0], outer)?;
        let scope = self
            .open(entries[0], Arm { parent, construct: Construct::Loop(entries[0]), index: 0 })?;
        for &entry in entries {
            self.scopes[entry] = scope;
            if self.graph.attr(entry, "is_constant") == Some(&Value::B(true)) {
                self.alias(entry)?;
            }
        }
        Ok(())
    }

    fn place(&mut self, node: NodeId) -> Result<()> {
        let graph = self.graph;
        if graph.op(node) == "Merge" {
            return self.place_merge(node);
        }
        if graph.op(node) == "ControlTrigger" {
            return self.place_trigger(node);
        }
        let scope = self.incoming_scope(node)?;
        self.scopes[node] = scope;
        let has_reference = graph.inputs(node).first().is_some_and(|&it| self.is_reference(it));
        match graph.op(node) {
            // What TensorFlow 1 reads from a reference variable shares its memory, and so shows
            // later assignments.
            "Identity" if has_reference => self.alias(node)?,
            op if has_reference && writes_variable(op) && op != "CountUpTo" => self.alias(node)?,
            "Identity" => self.origins[node] = Some(self.origin(graph.input(node, 0)?)),
            "LoopCond" => self.alias(node)?,
            "Switch" | "_SwitchN" => {
                self.alias(node)?;
                if let Some(construct) = self.switched_by(node)? {
                    for index in 0..arm_count(construct) {
                        self.open(node, Arm { parent: scope, construct, index })?;
                    }
                }
            }
            op @ ("Exit" | "NextIteration") => {
                let arm = scope
                    .map(|arm| self.arms[arm])
                    .filter(|arm| matches!(arm.construct, Construct::Loop(_)));
                let arm =
                    arm.ok_or_else(|| graph.fault(node, "it is not directly inside a loop"))?;
                self.closes[node] = scope;
                self.scopes[node] = if op == "Exit" { arm.parent } else { scope };
            }
            _ => {}
        }
        Ok(())
    }

    /// A trigger waits for nodes in arms that may not run, so it lies outside their conditionals.
    fn place_trigger(&mut self, node: NodeId) -> Result<()> {
        let controls = self.graph.controls(node);
        if self.graph.is_join(node) {
            let (parent, first_arm) = self
                .conditional_of(self.scopes[controls[0]])
                .expect("a join waits for the arms of one conditional");
            self.scopes[node] = parent;
            self.closes[node] = first_arm;
            return Ok(());
        }
        let outside_arms = |&from: &NodeId| {
            let mut scopes = self.enclosing(self.scopes[from]);
            scopes.find(|&scope| self.conditional_of(scope).is_none()).flatten()
        };
        self.scopes[node] = self.innermost(node, controls.iter().map(outside_arms))?;
        Ok(())
    }

    /// If a scope is an arm of a conditional, the scope around that and its first arm.
    fn conditional_of(&self, scope: Scope) -> Option<(Scope, Scope)> {
        let arm = self.arms[scope?];
        let is_conditional = !matches!(arm.construct, Construct::Loop(_));
        is_conditional.then(|| (arm.parent, self.arms.get_index_of(&Arm { index: 0, ..arm })))
    }

    /// The graph with a *join* for each conditional in which a trigger waits for nodes, if there is
    /// any. A join closes its conditional as a `Merge` does, so those nodes run in their arms.
    pub fn with_joins(&self) -> Option<Graph<'a>> {
        let mut joined = None;
        for trigger in self.graph.reached().filter(|&node| self.graph.op(node) == "ControlTrigger")
        {
            let controls = self.graph.controls(trigger).iter();
            let mut awaited: Vec<_> = controls.map(|&node| (node, self.scopes[node])).collect();
            // Each round leaves one more level of conditionals.
            loop {
                let mut by_conditional = IndexMap::<_, Vec<_>>::new();
                awaited.retain(|&(node, scope)| {
                    let Some(conditional) = self.conditional_of(scope) else {
                        return true;
                    };
                    by_conditional.entry(conditional).or_default().push(node);
                    false
                });
                if by_conditional.is_empty() {
                    break;
                }
                let graph = joined.get_or_insert_with(|| self.graph.clone());
                for ((parent, _), nodes) in by_conditional {
                    awaited.push((graph.add_join(trigger, nodes), parent));
                }
                graph.set_controls(trigger, awaited.iter().map(|&(node, _)| node).collect());
            }
        }
        joined
    }

    /// Whether a tensor is a TensorFlow 1 variable in a graph that may write it.
    pub fn is_reference(&self, tensor: Tensor) -> bool {
        let is_variable = |node| matches!(self.graph.op(node), "Variable" | "VariableV2");
        self.has_writes && self.resolve(tensor).node().is_some_and(is_variable)
    }

    fn place_merge(&mut self, node: NodeId) -> Result<()> {
        let graph = self.graph;
        if graph.results_read(node) > 1 {
            return Err(graph.fault(node, "its second result, value_index, is not supported"));
        }
        if let Some((entry, _)) = self.loop_variable(node) {
            self.scopes[node] = self.scopes[entry];
            return Ok(());
        }
        let unstructured = || graph.fault(node, "its inputs are not the arms of one conditional");
        let first = self.arms[self.scope_of(graph.input(node, 0)?).ok_or_else(unstructured)?];
        let first_arm = self.arms.get_index_of(&Arm { index: 0, ..first });
        let arms: Vec<_> = self.arms_from(first_arm).collect();
        let is_merged =
            |&arm: &Scope| graph.inputs(node).iter().any(|&input| self.scope_of(input) == arm);
        let is_near =
            |&from: &NodeId| arms.iter().any(|&arm| self.encloses(self.scopes[from], arm));
        if matches!(first.construct, Construct::Loop(_))
            || graph.inputs(node).len() != arms.len()
            || !arms.iter().all(is_merged)
            || !graph.controls(node).iter().all(is_near)
        {
            return Err(unstructured());
        }
        (self.scopes[node], self.closes[node]) = (first.parent, first_arm);
        Ok(())
    }

    fn alias(&mut self, node: NodeId) -> Result<()> {
        let input = self.graph.input(node, 0)?;
        (self.aliases[node], self.origins[node]) =
            (Some(self.resolve(input)), Some(self.origin(input)));
        Ok(())
    }

    fn open(&mut self, node: NodeId, arm: Arm) -> Result<Scope> {
        if self.enclosing(arm.parent).count() > MAX_NESTING {
            return Err(self.graph.fault(
                node,
                format!("control flow nests deeper than the limit of {MAX_NESTING}"),
            ));
        }
        Ok(Some(self.arms.insert_full(arm).0))
    }

    /// The conditional that a `Switch` leads into; `None` if it is a loop's.
    fn switched_by(&self, switch: NodeId) -> Result<Option<Construct>> {
        let selector = self.graph.input(switch, 1)?;
        Ok(match self.graph.attr(switch, "num_outs") {
            _ if selector.node().is_some_and(|node| self.graph.op(node) == "LoopCond") => None,
            Some(&Value::I(count)) if self.graph.op(switch) == "_SwitchN" => Some(Construct::Case(
                self.origin(selector),
                count.clamp(1, super::results::MAX_RESULTS as i64) as usize,
            )),
            _ => Some(Construct::If(self.origin(selector))),
        })
    }

    fn incoming_scope(&self, node: NodeId) -> Result<Scope> {
        let data = self.graph.inputs(node).iter().map(|&input| self.scope_of(input));
        self.innermost(
            node,
            data.chain(self.graph.controls(node).iter().map(|&from| self.scopes[from])),
        )
    }

    fn innermost(&self, node: NodeId, scopes: impl IntoIterator<Item = Scope>) -> Result<Scope> {
        scopes.into_iter().try_fold(None, |inner, next| match () {
            () if self.encloses(next, inner) => Ok(inner),
            () if self.encloses(inner, next) => Ok(next),
            () => Err(self
                .graph
                .fault(node, "its inputs come from branches or loops that do not nest")),
        })
    }

    /// A scope and those around it, from the inside out.
    fn enclosing(&self, scope: Scope) -> impl Iterator<Item = Scope> {
        std::iter::successors(Some(scope), |scope| scope.map(|arm| self.arms[arm].parent))
    }

    pub fn is_in_loop(&self, scope: Scope) -> bool {
        self.enclosing(scope).flatten().any(|arm| self.conditional_of(Some(arm)).is_none())
    }

    fn encloses(&self, outer: Scope, inner: Scope) -> bool {
        self.enclosing(inner).any(|scope| scope == outer)
    }

    fn origin(&self, tensor: Tensor) -> Tensor {
        tensor.node().and_then(|node| self.origins[node]).unwrap_or(tensor)
    }

    /// The tensor that this one is, looking through `Switch`, `LoopCond` and the `Enter` of an
    /// invariant.
    pub fn resolve(&self, tensor: Tensor) -> Tensor {
        tensor.node().and_then(|node| self.aliases[node]).unwrap_or(tensor)
    }

    /// The scope in which a tensor has a value.
    pub fn scope_of(&self, tensor: Tensor) -> Scope {
        let Tensor::Result(node, index) = tensor else {
            return None;
        };
        let parent = self.scopes[node];
        let is_switch = matches!(self.graph.op(node), "Switch" | "_SwitchN");
        match is_switch.then(|| self.switched_by(node)) {
            Some(Ok(Some(construct))) if !self.is_foregone(node, construct, index) => {
                self.arms.get_index_of(&Arm { parent, construct, index })
            }
            _ => parent,
        }
    }

    /// Whether a `Switch` of a handle leads into an arm that it lies in already. The gradient of a
    /// loop in a branch has such switches, and no `Merge` for them.
    fn is_foregone(&self, switch: NodeId, construct: Construct, index: usize) -> bool {
        let mut arms = self.enclosing(self.scopes[switch]).flatten().map(|arm| self.arms[arm]);
        self.graph.attr(switch, "T") == Some(&Value::Type(DataType::DtResource.into()))
            && arms.any(|arm| arm.construct == construct && arm.index == index)
    }

    /// All arms of a construct, given its first.
    pub fn arms_from(&self, first: Scope) -> impl Iterator<Item = Scope> + use<> {
        first.map_or(0..0, |first| first..first + arm_count(self.arms[first].construct)).map(Some)
    }

    /// If a node is the `Merge` at the head of a loop, its `Enter` and its `NextIteration`.
    pub fn loop_variable(&self, node: NodeId) -> Option<(NodeId, NodeId)> {
        if self.graph.op(node) != "Merge" {
            return None;
        }
        let sources = || self.graph.inputs(node).iter().filter_map(|tensor| tensor.node());
        let enter = sources().find(|&source| self.graph.op(source) == "Enter")?;
        let next = sources().find(|&source| self.graph.op(source) == "NextIteration")?;
        Some((enter, next))
    }

    /// The steps that run directly in `scope` and that `roots` depend on, in order. Loop variables
    /// end the search.
    pub fn steps_for(&self, scope: Scope, roots: impl IntoIterator<Item = NodeId>) -> Vec<&Step> {
        let mut pending = Vec::from_iter(roots);
        let mut seen = rustc_hash::FxHashSet::default();
        let mut steps = std::collections::BTreeSet::new();
        while let Some(node) = pending.pop() {
            if !self.encloses(scope, self.scopes[node]) || !seen.insert(node) {
                continue;
            }
            if self.scopes[node] == scope {
                // A step's other closers may need more.
                if let (true, Step::Construct { closers, .. }) =
                    (steps.insert(self.step_of[node]), self.step(node))
                {
                    pending.extend(closers);
                }
                if self.loop_variable(node).is_some() {
                    continue;
                }
            }
            pending.extend(self.graph.predecessors(node));
        }
        steps.into_iter().map(|step| &self.steps[step]).collect()
    }

    fn step(&self, node: NodeId) -> &Step {
        &self.steps[self.step_of[node]]
    }

    /// The nodes that run directly in a scope.
    pub fn nodes_in(&self, scope: Scope) -> impl Iterator<Item = NodeId> {
        self.graph.reached().filter(move |&node| self.scopes[node] == scope)
    }
}

fn arm_count(construct: Construct) -> usize {
    match construct {
        Construct::Loop(_) => 1,
        Construct::If(_) => 2,
        Construct::Case(_, count) => count,
    }
}
