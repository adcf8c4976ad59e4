//! Finds the signatures of a SavedModel that are the same function, so that they can share one
//! loaded model. A Keras export has two such, `serve` and `serving_default`.
//!
//! Each is imported, and compared op by op and weight by weight. Only the names of nodes and of
//! private functions may differ, since TensorFlow numbers those anew for each signature.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;

use tenon_driver::{Selection, Source};
use tenon_ir::{Attr, Attrs, Func, Module, Region, Type, Value};
use tenon_model_files::Reading;

/// For each of `keys` that is the same as an earlier one, the first of those.
pub fn find<'k>(path: &Path, keys: &[&'k str]) -> BTreeMap<&'k str, &'k str> {
    let mut twins = BTreeMap::new();
    if keys.len() < 2 {
        return twins;
    }
    let mut originals: Vec<(&str, Vec<Item>)> = Vec::new();
    for &key in keys {
        let selection = Selection { signature: Some(key.to_owned()), ..Selection::default() };
        // If it does not import, the loader will say why.
        let Ok(module) = tenon_driver::open(Source::Path(path, Reading::Copied), &selection) else {
            continue;
        };
        let listing = list(&module);
        if listing.iter().any(Item::is_seeded) {
            continue;
        }
        match originals.iter().find(|(_, other)| *other == listing) {
            Some((original, _)) => _ = twins.insert(key, *original),
            None => originals.push((key, listing)),
        }
    }
    twins
}

/// A part of a module, in which functions and values are known by their positions.
#[derive(PartialEq)]
enum Item {
    Module(Attrs),
    Func { public_name: Option<Arc<str>>, attrs: Attrs, results: Vec<Type> },
    Op { name: String, attrs: Attrs, operands: Vec<usize>, results: Vec<Type> },
    RegionStart(Vec<Type>),
    RegionEnd,
}

impl Item {
    /// Each signature has a generator of its own for such an op, which another must not advance.
    fn is_seeded(&self) -> bool {
        let Self::Op { attrs, .. } = self else {
            return false;
        };
        let seeds = ["seed", "seed2"].map(|key| attrs.get(key).and_then(Attr::as_int));
        seeds.into_iter().flatten().any(|seed| seed != 0)
    }
}

struct Lister<'m> {
    funcs: HashMap<&'m str, usize>,
    /// Those of the function that is being listed.
    values: HashMap<Value, usize>,
    items: Vec<Item>,
}

fn list(module: &Module) -> Vec<Item> {
    let funcs = module.funcs().map(|func| &**func.name()).zip(0..).collect();
    let mut lister = Lister { funcs, values: HashMap::new(), items: Vec::new() };
    lister.items.push(Item::Module(lister.attrs(module.attrs())));
    for func in module.funcs() {
        lister.values.clear();
        lister.items.push(Item::Func {
            public_name: func.is_public().then(|| func.name().clone()),
            attrs: lister.attrs(func.attrs()),
            results: func.result_types().to_vec(),
        });
        lister.region(func, func.body());
    }
    lister.items
}

impl Lister<'_> {
    fn region(&mut self, func: &Func, region: Region) {
        let args = self.define(func, func.args(region));
        self.items.push(Item::RegionStart(args));
        for id in func.ops(region) {
            let op = func.op(id);
            let attrs = self.attrs(&op.attrs());
            let operands = func.operands(id).iter().map(|&value| self.position(value)).collect();
            let results = self.define(func, func.results(id));
            self.items.push(Item::Op { name: op.name().to_owned(), attrs, operands, results });
            for &inner in func.regions(id) {
                self.region(func, inner);
            }
        }
        self.items.push(Item::RegionEnd);
    }

    /// Gives `values` their positions, and returns their types.
    fn define(&mut self, func: &Func, values: &[Value]) -> Vec<Type> {
        for &value in values {
            self.position(value);
        }
        func.types(values)
    }

    fn position(&mut self, value: Value) -> usize {
        let next = self.values.len();
        *self.values.entry(value).or_insert(next)
    }

    fn attrs(&self, attrs: &Attrs) -> Attrs {
        attrs.iter().map(|(key, attr)| (key.clone(), self.attr(attr))).collect()
    }

    fn attr(&self, attr: &Attr) -> Attr {
        match attr {
            // The prefix keeps a position apart from the name of a function that is not there.
            Attr::Symbol(name) => Attr::Symbol(match self.funcs.get(&**name) {
                Some(position) => format!("#{position}").into(),
                None => format!("@{name}").into(),
            }),
            Attr::Array(items) => Attr::array(items.iter().map(|item| self.attr(item))),
            Attr::Dict(attrs) => self.attrs(attrs).into(),
            _ => attr.clone(),
        }
    }
}
