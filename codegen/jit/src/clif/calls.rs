//! Calls, and the addresses of things outside the function. Each is a symbol, which becomes a
//! relocation: no address of this process is ever in an instruction.

use cranelift_codegen::ir::{
    ExtFuncData, ExternalName, FuncRef, GlobalValue, GlobalValueData, InstBuilder, SigRef,
    UserExternalNameRef, Value, types,
};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;
use tenon_runtime::exec::routines::Routine;

use super::ClifBuilder;
use super::operands::Scalar;
use crate::image::{ConstantId, Symbol};

/// What a function has declared to Cranelift.
#[derive(Default)]
pub(super) struct Imports {
    /// The position of a symbol here is the number of its external name.
    symbols: IndexSet<Symbol, FxBuildHasher>,
    callees: FxHashMap<Symbol, FuncRef>,
    /// By their number of parameters.
    signatures: FxHashMap<usize, SigRef>,
    /// By symbol and addend.
    addresses: FxHashMap<(Symbol, u32), GlobalValue>,
}

impl Imports {
    pub fn into_symbols(self) -> Vec<Symbol> {
        self.symbols.into_iter().collect()
    }

    fn name(&mut self, symbol: Symbol) -> ExternalName {
        let (number, _) = self.symbols.insert_full(symbol);
        ExternalName::User(UserExternalNameRef::from_u32(number as u32))
    }
}

impl ClifBuilder {
    /// Calls a routine of the runtime, and passes it the context if it takes that.
    pub fn call_routine(&mut self, routine: Routine, arguments: &[Scalar]) -> Value {
        assert_eq!(routine.parameters, arguments.len(), "the arguments of '{}'", routine.name);
        let mut all = SmallVec::<[Scalar; 6]>::new();
        if routine.takes_context {
            all.push(self.context().into());
        }
        all.extend_from_slice(arguments);
        self.call(Symbol::Routine(routine.name), &all)
    }

    /// Calls a C function whose parameters are words. The result means nothing if it has none.
    pub fn call(&mut self, callee: Symbol, arguments: &[Scalar]) -> Value {
        let callee = self.declare_callee(callee, arguments.len());
        let values: SmallVec<[Value; 6]> = arguments.iter().map(|&it| self.word(it)).collect();
        let call = self.ins().call(callee, &values);
        self.function.dfg.first_result(call)
    }

    /// A register that holds the address of a symbol.
    pub fn symbol_address(&mut self, symbol: Symbol) -> Value {
        self.relocated_address(symbol, 0)
    }

    pub(super) fn constant_address(&mut self, constant: ConstantId, offset: i64) -> Value {
        let symbol = Symbol::Constant(constant);
        match u32::try_from(offset) {
            Ok(addend) => self.relocated_address(symbol, addend),
            // An address that is never used may wrap, which the linker would not allow.
            Err(_) => {
                let start = self.symbol_address(symbol);
                self.ins().iadd_imm_s(start, offset)
            }
        }
    }

    fn relocated_address(&mut self, symbol: Symbol, addend: u32) -> Value {
        let name = self.imports.name(symbol);
        let global = *self.imports.addresses.entry((symbol, addend)).or_insert_with(|| {
            let offset = i64::from(addend).into();
            let data = GlobalValueData::Symbol { name, offset, colocated: false, tls: false };
            self.function.create_global_value(data)
        });
        self.ins().symbol_value(types::I64, global)
    }

    fn declare_callee(&mut self, symbol: Symbol, parameters: usize) -> FuncRef {
        if let Some(&callee) = self.imports.callees.get(&symbol) {
            return callee;
        }
        let signature =
            *self.imports.signatures.entry(parameters).or_insert_with(|| {
                self.function.import_signature(self.machine.signature(parameters))
            });
        let name = self.imports.name(symbol);
        // Not colocated: the callee may be anywhere in the address space.
        let data = ExtFuncData { name, signature, colocated: false, patchable: false };
        let callee = self.function.import_function(data);
        self.imports.callees.insert(symbol, callee);
        callee
    }
}
