//! What the native functions of one image have in common: the list of them, and the tables that
//! their symbols refer to.

use std::hash::BuildHasher;
use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};
use tenon_ir::{Dense, Func, Isolated, Numerics, Op, Value};
use tenon_runtime::exec::RuntimeType;

use crate::assemble::{Body, NamedFunction};
use crate::clif::{ClifBuilder, ClifFunction};
use crate::externals::{Constant, Externals};
use crate::image::{CallSite, ConstantId, ConstantImport, StringSite, Symbol, Tables};
use crate::machine::Machine;

pub(super) struct Program {
    machine: Machine,
    numerics: Numerics,
    functions: Vec<NamedFunction>,
    functions_by_hash: FxHashMap<u64, usize>,
    constant_ids: FxHashMap<Value, ConstantId>,
    constants: Vec<ConstantImport>,
    type_lists: IndexSet<Arc<[RuntimeType]>, FxBuildHasher>,
    library_calls: Vec<CallSite>,
    string_calls: Vec<StringSite>,
    externals: Externals,
}

impl Program {
    pub fn new(machine: Machine, numerics: Numerics) -> Self {
        Self {
            machine,
            numerics,
            functions: Vec::new(),
            functions_by_hash: FxHashMap::default(),
            constant_ids: FxHashMap::default(),
            constants: Vec::new(),
            type_lists: IndexSet::default(),
            library_calls: Vec::new(),
            string_calls: Vec::new(),
            externals: Externals::default(),
        }
    }

    pub fn begin_function(&self) -> ClifBuilder {
        ClifBuilder::new(self.machine, self.numerics)
    }

    /// Gives the number of a function, which is that of an equal one if there is any. So each
    /// distinct kernel is compiled once.
    pub fn add_function(&mut self, name: &str, body: Body) -> usize {
        let hash = FxBuildHasher.hash_one(&body);
        if let Some(&number) = self.functions_by_hash.get(&hash)
            && self.functions[number].body == body
        {
            return number;
        }
        let number = self.functions.len();
        self.functions_by_hash.insert(hash, number);
        self.push_function(name, body);
        number
    }

    /// Imports the buffer that is the result `value` of a `core.constant`.
    pub fn add_constant(&mut self, func: &Func, value: Value, constant: &Dense) -> ConstantId {
        *self.constant_ids.entry(value).or_insert_with(|| {
            let id = ConstantId::new(self.constants.len());
            self.constants.push(ConstantImport {
                element: constant.element(),
                len: constant.len(),
                needs_alignment: needs_alignment(func, value),
            });
            self.externals.constants.push(Constant::Held(constant.clone()));
            id
        })
    }

    pub fn add_types(&mut self, types: Vec<RuntimeType>) -> Symbol {
        let (number, _) = self.type_lists.insert_full(types.into());
        Symbol::Types(number)
    }

    pub fn add_library_call(&mut self, site: CallSite) -> Symbol {
        self.library_calls.push(site);
        Symbol::LibraryCall(self.library_calls.len() - 1)
    }

    pub fn add_string_call(&mut self, site: StringSite) -> Symbol {
        self.string_calls.push(site);
        Symbol::StringCall(self.string_calls.len() - 1)
    }

    pub fn add_dispatch(&mut self, body: &Isolated) -> Symbol {
        self.externals.dispatch_bodies.push(body.clone());
        Symbol::DispatchSite(self.externals.dispatch_bodies.len() - 1)
    }

    /// The runtime calls the last function, so the entry goes there even if it equals another.
    pub fn finish(
        mut self,
        name: &str,
        entry: ClifFunction,
    ) -> (Vec<NamedFunction>, Tables, Externals) {
        self.push_function(name, Body::Clif(entry.into()));
        let tables = Tables {
            constants: self.constants,
            type_lists: self.type_lists.into_iter().collect(),
            library_calls: self.library_calls,
            string_calls: self.string_calls,
            dispatch_count: self.externals.dispatch_bodies.len(),
        };
        (self.functions, tables, self.externals)
    }

    fn push_function(&mut self, name: &str, body: Body) {
        // The name of a node may be any text, and goes into a line of `perf`'s map.
        let printable = name.replace(|character: char| !character.is_ascii_graphic(), "_");
        let name = format!("tenon.{}.{printable}", self.functions.len());
        self.functions.push(NamedFunction { name, body });
    }
}

/// Whether a buffer reaches anything but loads, copies and library kernels, which read any address.
fn needs_alignment(func: &Func, buffer: Value) -> bool {
    let mut pending = vec![buffer];
    while let Some(buffer) = pending.pop() {
        for used in func.uses(buffer) {
            let user = func.op(used.op);
            if matches!(user, Op::View | Op::Advance) {
                pending.extend(func.results(used.op));
            } else if !matches!(user, Op::Load | Op::Copy | Op::Dim { .. } | Op::LibraryCall { .. })
            {
                return true;
            }
        }
    }
    false
}
