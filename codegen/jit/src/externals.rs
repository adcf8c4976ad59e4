//! What an [`Image`](crate::Image) refers to by number and does not hold: the model's constants, and
//! the bodies of its `core.dispatch` ops.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use tenon_cache::{Entry, Store, StoredConstant};
use tenon_ir::{Dense, ElementType, Isolated};

#[derive(Clone, Debug, Default)]
pub struct Externals {
    pub(crate) constants: Vec<Constant>,
    pub(crate) dispatch_bodies: Vec<Isolated>,
}

impl Externals {
    /// Gives the constants as a record holds them. Linking then takes their packed forms from the
    /// store, and saves there whatever the code needs of them.
    pub fn attach(&mut self, store: &Store) -> Vec<StoredConstant> {
        let mut records = Vec::new();
        for constant in &mut self.constants {
            let value = constant.value().expect("emitting gives the value of each constant");
            let record = StoredConstant::of(&value, store);
            if let Some(entry) = record.entry(store) {
                let filed = Filed { record: record.clone(), entry, value: Some(value) };
                *constant = Constant::Filed(filed.into());
            }
            records.push(record);
        }
        records
    }

    /// The externals that [`Self::attach`] has given these records for.
    pub fn restore(
        records: Vec<StoredConstant>,
        dispatch_bodies: Vec<Isolated>,
        store: &Store,
    ) -> Option<Self> {
        let mut constants = Vec::new();
        for record in records {
            constants.push(match record.entry(store) {
                Some(entry) => Constant::Filed(Filed { record, entry, value: None }.into()),
                None => Constant::Held(record.load(store)?),
            });
        }
        Some(Self { constants, dispatch_bodies })
    }

    pub fn dispatch_bodies(&self) -> &[Isolated] {
        &self.dispatch_bodies
    }
}

/// Equal ones have equal elements.
#[derive(Clone, Debug)]
pub(crate) enum Constant {
    Held(Dense),
    /// One that a cache knows by its digest.
    Filed(Arc<Filed>),
}

#[derive(Debug)]
pub(crate) struct Filed {
    record: StoredConstant,
    entry: Entry,
    /// Restored code does without it, unless it reads the constant unpacked.
    value: Option<Dense>,
}

impl Constant {
    pub fn element(&self) -> ElementType {
        match self {
            Self::Held(value) => value.element(),
            Self::Filed(filed) => filed.record.element(),
        }
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Held(value) => value.len(),
            Self::Filed(filed) => filed.record.element_count(),
        }
    }

    /// `None` if the cache has lost it, or never needed it.
    pub fn value(&self) -> Option<Dense> {
        match self {
            Self::Held(value) => Some(value.clone()),
            Self::Filed(filed) => {
                filed.value.clone().or_else(|| filed.record.load(filed.entry.store()))
            }
        }
    }

    /// As [`Self::value`], for code that reads it and so will need it in the next process too.
    pub fn value_to_keep(&self) -> Option<Dense> {
        if let Self::Filed(filed) = self
            && let Some(value) = &filed.value
        {
            filed.record.save(value, filed.entry.store());
        }
        self.value()
    }

    pub fn entry(&self) -> Option<&Entry> {
        match self {
            Self::Held(_) => None,
            Self::Filed(filed) => Some(&filed.entry),
        }
    }
}

impl PartialEq for Constant {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Held(a), Self::Held(b)) => a == b,
            (Self::Filed(a), Self::Filed(b)) => a.entry.key() == b.entry.key(),
            (Self::Held(_), Self::Filed(_)) | (Self::Filed(_), Self::Held(_)) => false,
        }
    }
}

impl Hash for Constant {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Held(value) => value.hash(state),
            Self::Filed(filed) => filed.entry.key().hash(state),
        }
    }
}
