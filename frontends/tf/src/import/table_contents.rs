//! What a lookup table holds once TensorFlow has loaded its model.
//!
//! TensorFlow runs the restore op, and then the init op. Each is imported as a [`Script`]: one flat
//! function, with its calls inlined. The op in it that fills a table has operands from constants,
//! from the checkpoint or from an asset, and all that those depend on is copied into a function.

use rustc_hash::{FxHashMap, FxHashSet};
use tenon_ir::limits::{MAX_NESTING, MAX_OPS};
use tenon_ir::{
    Attr, Attrs, Dense, Diagnostic, ElementType, Func, Loc, Module, NewOp, Op, OpId, Point,
    TensorType, Type, Value, ValueMap,
};
use tenon_model_files::Folder;

use super::calls::{Callees, return_op};
use super::graph::{Graph, NodeId};
use super::resources::fault;
use super::tables::{reads_a_table, unversioned};
use super::{Importer, Library, Names, emit};
use crate::file::{Checkpoint, Column, Model, Vocabulary};
use crate::support::writes_variable;
use crate::{Result, ops, refusal};

/// The container and the shared name. Nodes that agree on both open the same table.
pub(super) type TableName = [String; 2];

pub(super) struct Table {
    pub name: TableName,
    /// Such a table is saved in the checkpoint, and starts empty.
    pub is_mutable: bool,
    attrs: Attrs,
    loc: Loc,
}

impl Table {
    pub fn opened_by(func: &Func, id: OpId) -> Option<Self> {
        let is_mutable = match unversioned(func, id) {
            "HashTable" => false,
            "MutableHashTable" | "MutableHashTableOfTensors" => true,
            _ => return None,
        };
        let attrs = func.op(id).attrs();
        let text = |name: &str| attrs.get(name)?.as_str().filter(|text| !text.is_empty());
        let name = [text("container").unwrap_or(""), text("shared_name").or(func.loc(id).node())?];
        let name = name.map(str::to_owned);
        let loc = func.loc(id).with_source_op(func.op(id).name());
        (func.results(id).len() == 1).then_some(Self { name, is_mutable, attrs, loc })
    }

    fn element(&self, attr: &str) -> Result<ElementType> {
        let element = self.attrs.get(attr).and_then(Attr::as_element);
        element.ok_or_else(|| self.fault(format!("its {attr} is not supported")))
    }

    /// The keys and the values while it is empty.
    fn no_contents(&self) -> Result<[Dense; 2]> {
        let value_shape = self.attrs.get("value_shape").and_then(ops::declared_shape).flatten();
        let shape = [vec![0], value_shape.unwrap_or_default()].concat();
        let values = Dense::splat(self.element("value_dtype")?, &shape, 0.into());
        Ok([
            Dense::vector(self.element("key_dtype")?, [0; 0]),
            values.map_err(|cause| self.fault(cause))?,
        ])
    }

    fn fault(&self, cause: impl Into<String>) -> Diagnostic {
        Diagnostic::new(&self.loc, cause)
    }
}

pub(super) fn fills_a_table(op: &str) -> bool {
    matches!(op, "LookupTableImport" | "InitializeTable" | "InitializeTableFromTextFile")
}

/// What tables are filled from. Each script is imported when a table first needs it.
pub(super) struct Sources<'a> {
    model: &'a Model,
    library: &'a Library<'a>,
    folder: &'a Folder,
    init: Option<Script>,
    restore: Option<Script>,
    contents: Vec<Func>,
}

impl<'a> Sources<'a> {
    pub fn new(model: &'a Model, library: &'a Library<'a>, folder: &'a Folder) -> Self {
        Self { model, library, folder, init: None, restore: None, contents: Vec::new() }
    }

    /// The symbol of a new function that returns a table's keys and values.
    pub fn contents(&mut self, table: &Table, names: &mut Names) -> Result<Attr> {
        let mut func = Func::new(names.fresh("table")?);
        func.set_public(false);
        let Self { model, library, folder, .. } = *self;
        let init = match &mut self.init {
            Some(script) => script,
            none => none.insert(Script::import(model, library, model.init_node.as_deref(), names)?),
        };
        let mut filling = init.filling(table)?.map(|id| (&*init, id));
        if let (None, Some(node)) = (filling, &model.restore_node) {
            let restore = match &mut self.restore {
                Some(script) => script,
                none => none.insert(Script::import(model, library, Some(node), names)?),
            };
            filling = restore.filling(table)?.map(|id| (&*restore, id));
        }

        let contents = match filling {
            Some((script, id))
                if unversioned(&script.flat, id) == "InitializeTableFromTextFile" =>
            {
                let contents = script.read_vocabulary(id, table, model, folder)?;
                contents.map(|dense| constant(&mut func, dense, &table.loc))
            }
            Some((script, id)) => script.copy_operands(id, &mut func, folder)?,
            None if table.is_mutable => {
                table.no_contents()?.map(|dense| constant(&mut func, dense, &table.loc))
            }
            None => {
                return Err(table.fault(
                    "nothing in the model fills the table: export it as a SavedModel, with an \
                     init op that does",
                ));
            }
        };
        func.set_result_types(func.types(&contents));
        func.insert(Point::End(func.body()), NewOp::new(Op::Return, &contents, &Loc::default()));
        let symbol = Attr::Symbol(func.name().clone());
        self.contents.push(func);
        Ok(symbol)
    }

    /// Adds the functions to a module, with all that they may call. Those of StableHLO modules are
    /// returned instead.
    pub fn finish(self, module: &mut Module) -> Vec<Func> {
        let mut embedded = Vec::new();
        for script in [self.init, self.restore].into_iter().flatten() {
            for func in script.module.funcs().filter(|func| !func.is_public()) {
                module.insert(func.clone());
            }
            embedded.extend(script.embedded);
        }
        for func in self.contents {
            module.insert(func);
        }
        module.drop_unreachable();
        embedded
    }
}

/// What running one node of the graph does.
struct Script {
    /// Its arguments are the paths of the model's assets.
    flat: Func,
    /// The functions that the branches and loops of `flat` run.
    module: Module,
    embedded: Vec<Func>,
    /// The ops of `flat` that are given each table.
    users: FxHashMap<TableName, Vec<OpId>>,
    /// The variables whose contents are not what a read of them in `flat` would give.
    updated: FxHashSet<Value>,
}

impl Script {
    /// Without a `root`, it runs every node of the graph that fills a table.
    fn import(
        model: &Model,
        library: &Library,
        root: Option<&str>,
        names: &mut Names,
    ) -> Result<Self> {
        let mut graph = Graph::new(&model.graph.node)?;
        for (position, asset) in model.assets.iter().enumerate() {
            let name = asset.tensor_info.as_ref().map_or("", |info| &info.name);
            let misnamed = |cause| refusal(format!("the asset {:?}: {cause}", asset.filename));
            graph.feed(graph.tensor(name).map_err(misnamed)?, position);
        }
        let is_filling = |&node: &NodeId| fills_a_table(graph.op(node).trim_end_matches("V2"));
        let roots = match root {
            Some(name) => vec![graph.node(name).map_err(refusal)?],
            None => (0..graph.len()).filter(is_filling).collect(),
        };
        graph.reach(&[], &roots)?;
        let paths = vec![Type::from(TensorType::unranked(ElementType::Str)); model.assets.len()];
        let mut importer = Importer::new(library, names);
        let entry = emit::function(&mut importer, Module::ENTRY, &graph, paths.clone(), &[])?;
        let (module, embedded) = importer.finish(entry)?;

        let mut flat = Func::new("");
        let paths: Vec<_> = paths.into_iter().map(|ty| flat.add_arg(flat.body(), ty)).collect();
        let mut inliner = Inliner {
            module: &module,
            flat,
            assigned: ValueMap::default(),
            updated: FxHashSet::default(),
            ops_left: MAX_OPS,
        };
        inliner.inline(module.func(Module::ENTRY).expect("it has been imported"), &paths, 0)?;
        let Inliner { flat, updated, .. } = inliner;

        let mut users = FxHashMap::<_, Vec<_>>::default();
        for id in flat.ops(flat.body()) {
            let openers = flat.operands(id).iter().filter_map(|&operand| flat.def(operand));
            for table in openers.filter_map(|opener| Table::opened_by(&flat, opener)) {
                users.entry(table.name).or_default().push(id);
            }
        }
        Ok(Self { flat, module, embedded, users, updated })
    }

    /// The op that gives a table the contents that it ends up with.
    fn filling(&self, table: &Table) -> Result<Option<OpId>> {
        let mut fillings = Vec::new();
        for &id in self.users.get(&table.name).into_iter().flatten() {
            match unversioned(&self.flat, id) {
                op if fills_a_table(op) => fillings.push(id),
                op if reads_a_table(op) => {}
                _ => return Err(fault(&self.flat, id, "a table cannot be filled by this op")),
            }
        }
        // Only a mutable table can be filled again.
        Ok(if table.is_mutable { fillings.last() } else { fillings.first() }.copied())
    }

    fn read_vocabulary(
        &self,
        id: OpId,
        table: &Table,
        model: &Model,
        folder: &Folder,
    ) -> Result<[Dense; 2]> {
        let flat = &self.flat;
        let refuse = |cause: &str| fault(flat, id, cause);
        let path = flat.operands(id).get(1);
        let asset = flat.args(flat.body()).iter().position(|arg| Some(arg) == path);
        let asset = asset.ok_or_else(|| refuse("its file is not an asset of a SavedModel"))?;
        let location = format!("assets/{}", model.assets[asset].filename);

        let attrs = flat.op(id).attrs();
        let integer = |name: &str| attrs.get(name).and_then(Attr::as_int);
        let column = |index: &str, dtype| -> Result<Column> {
            let index = integer(index).ok_or_else(|| refuse(&format!("it has no {index}")))?;
            Ok(Column { index, element: table.element(dtype)? })
        };
        let &[delimiter] =
            attrs.get("delimiter").map_or(Some(&b"\t"[..]), ops::bytes_of).unwrap_or(&[])
        else {
            return Err(refuse("its delimiter must be one byte"));
        };
        let vocabulary = Vocabulary {
            keys: column("key_index", "key_dtype")?,
            values: column("value_index", "value_dtype")?,
            delimiter,
            size: integer("vocab_size").and_then(|size| size.try_into().ok()),
            offset: integer("offset").unwrap_or(0),
        };
        let file = folder.read_untrusted(&location, None).map_err(|error| error.to_string());
        let contents = file.and_then(|file| vocabulary.read(&file));
        contents.map_err(|cause| refuse(&format!("cannot read {location:?}: {cause}")))
    }

    /// Computes the keys and the values that an op is given, in another function.
    fn copy_operands(&self, filling: OpId, func: &mut Func, folder: &Folder) -> Result<[Value; 2]> {
        let flat = &self.flat;
        let refuse = |cause: &str| fault(flat, filling, cause);
        let &[_, keys, values] = flat.operands(filling) else {
            return Err(refuse("it needs a table, keys and values"));
        };
        let mut map = ValueMap::default();
        // A value stays here until all that its op reads has been copied.
        let mut pending = vec![values, keys];
        while let Some(&value) = pending.last() {
            if map.contains_key(&value) {
                pending.pop();
                continue;
            }
            let id = flat
                .def(value)
                .ok_or_else(|| refuse("an asset can fill a table only as lines of text"))?;
            let op = flat.op(id).name().trim_start_matches("tf.");
            if ops::is_random(op) || self.updated.contains(&value) {
                return Err(refuse(
                    "a table cannot hold random values, or those of an updated variable",
                ));
            }
            if op == "RestoreV2" {
                let saved = self.restored(id, value, folder).map_err(|cause| refuse(&cause))?;
                map.insert(value, constant(func, saved, flat.loc(id)));
                continue;
            }
            let waiting = pending.len();
            pending.extend(flat.operands(id).iter().filter(|operand| !map.contains_key(operand)));
            if pending.len() == waiting {
                func.copy_op(Point::End(func.body()), flat, id, &mut map);
            }
        }
        Ok([map[&keys], map[&values]])
    }

    /// One result of a `RestoreV2`.
    fn restored(&self, id: OpId, result: Value, folder: &Folder) -> Result<Dense, String> {
        let position = self.flat.results(id).iter().position(|&other| other == result);
        let text = |operand: usize| {
            let (op, _) = self.flat.producer(*self.flat.operands(id).get(operand)?)?;
            let Op::Source { attrs, .. } = op else { return None };
            let strings = attrs.get("value")?.as_dense()?;
            let position = position.filter(|&position| position < strings.len())?;
            Some(String::from_utf8_lossy(strings.string(position)))
        };
        let (key, slice) =
            text(1).zip(text(2)).ok_or("the names of its saved tensors are not constant")?;
        Checkpoint::open(folder)?.read(&key, &slice)
    }
}

fn constant(func: &mut Func, value: Dense, loc: &Loc) -> Value {
    let ty = value.ty().into();
    let op = Op::source("tf.Const", Attrs::from([("value".into(), value.into())]));
    func.insert_value(Point::End(func.body()), NewOp::new(op, &[], loc), ty)
}

/// Copies functions into one, and looks through the ops that only hand a value on.
struct Inliner<'m> {
    module: &'m Module,
    flat: Func,
    /// What each variable was last assigned. The path of an asset passes through one.
    assigned: ValueMap,
    updated: FxHashSet<Value>,
    ops_left: usize,
}

impl Inliner<'_> {
    /// Returns what the function does.
    fn inline(&mut self, func: &Func, args: &[Value], depth: usize) -> Result<Vec<Value>> {
        let mut map: ValueMap =
            func.args(func.body()).iter().copied().zip(args.iter().copied()).collect();
        let mapped = |map: &ValueMap, id| {
            Vec::from_iter(func.operands(id).iter().map(|operand| map[operand]))
        };
        let end = return_op(func);
        for id in func.ops(func.body()).filter(|&id| id != end) {
            if self.ops_left == 0 || depth > MAX_NESTING {
                return Err(fault(func, id, "loading the model makes too many calls"));
            }
            self.ops_left -= 1;
            let operands = mapped(&map, id);
            let op = func.op(id).name().trim_start_matches("tf.");
            let results = match (op, &operands[..], Callees::of(self.module, func, id)) {
                ("PartitionedCall" | "StatefulPartitionedCall", _, Some(callees))
                    if callees.bodies.len() == 1 =>
                {
                    self.inline(callees.bodies[0], &operands, depth + 1)?
                }
                ("Identity" | "IdentityN", ..) if operands.len() == func.results(id).len() => {
                    operands
                }
                ("ReadVariableOp", [variable], _) if self.assigned.contains_key(variable) => {
                    vec![self.assigned[variable]]
                }
                (_, _, callees) => {
                    self.note_writes(op, &operands, callees.is_some());
                    self.flat.copy_op(Point::End(self.flat.body()), func, id, &mut map);
                    continue;
                }
            };
            map.extend(func.results(id).iter().copied().zip(results));
        }
        Ok(mapped(&map, end))
    }

    fn note_writes(&mut self, op: &str, operands: &[Value], runs_functions: bool) {
        let is_variable = |operand: &&Value| matches!(self.flat.ty(**operand), Type::Resource(_));
        let written: Vec<_> = match operands {
            [variable, ..] if writes_variable(op) => vec![*variable],
            _ if runs_functions => operands.iter().filter(is_variable).copied().collect(),
            _ => return,
        };
        for variable in written {
            self.updated.insert(variable);
            self.assigned.remove(&variable);
        }
        if let ("AssignVariableOp", &[variable, value]) = (op, operands) {
            self.assigned.insert(variable, value);
        }
    }
}
