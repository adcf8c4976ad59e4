//! Which versions of which models are being served, and why the others are not.
//!
//! Nothing from a request ever becomes a path: a name is only looked up among those of the folder.

mod fingerprint;
mod layout;
mod loader;
mod rollout;
mod selection;
mod twins;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use crate::lock;
use crate::refusal::Refusal;
use crate::served::Served;

pub use fingerprint::Fingerprint;
pub use loader::Loader;
pub use rollout::Rollouts;

pub struct Repository {
    root: PathBuf,
    /// Only the thread that loads replaces an entry, and it does so in one step.
    entries: Mutex<BTreeMap<String, Arc<Entry>>>,
}

/// A model as its last roll-out has left it.
#[derive(Default)]
pub struct Entry {
    pub versions: BTreeMap<u64, Arc<Served>>,
    pub failures: Vec<Failure>,
    /// By a client, so that only a client loads it again.
    pub is_unloaded: bool,
}

pub struct Failure {
    /// None if the model's configuration or folder is at fault.
    pub version: Option<u64>,
    pub reason: String,
}

impl Repository {
    pub fn new(root: PathBuf) -> Self {
        Self { root, entries: Mutex::default() }
    }

    pub fn entry(&self, name: &str) -> Result<Arc<Entry>, Refusal> {
        let entry = lock(&self.entries).get(name).cloned();
        entry.ok_or_else(|| Refusal::not_found(format!("there is no model {name:?}")))
    }

    pub fn entries(&self) -> BTreeMap<String, Arc<Entry>> {
        lock(&self.entries).clone()
    }

    /// That one version or, with none, all that are served. The lowest is first, and there is one.
    pub fn versions(&self, name: &str, version: Option<&str>) -> Result<Vec<Arc<Served>>, Refusal> {
        let entry = self.entry(name)?;
        if entry.versions.is_empty() {
            let reason = entry.failures.first().map_or("it is unloaded", |it| &it.reason);
            return Err(Refusal::not_found(format!("model {name:?} is not served: {reason}")));
        }
        let Some(version) = version else {
            return Ok(entry.versions.values().cloned().collect());
        };
        let served = version.parse().ok().and_then(|number| entry.versions.get(&number));
        served.map(|served| vec![served.clone()]).ok_or_else(|| {
            let numbers: Vec<_> = entry.versions.keys().map(u64::to_string).collect();
            Refusal::not_found(format!(
                "model {name:?} is served in version {}, not {version:?}",
                numbers.join(" and ")
            ))
        })
    }

    /// That one version or, with none, the highest.
    pub fn get(&self, name: &str, version: Option<&str>) -> Result<Arc<Served>, Refusal> {
        Ok(self.versions(name, version)?.pop().expect("a model is served in at least one version"))
    }

    pub fn all_served(&self) -> Vec<Arc<Served>> {
        lock(&self.entries).values().flat_map(|entry| entry.versions.values().cloned()).collect()
    }

    /// The models that the folder has now. It reads the disk.
    pub fn names_in_folder(&self) -> anyhow::Result<Vec<String>> {
        Ok(layout::model_folders(&self.root)?.into_keys().collect())
    }

    /// With no entry, the model is forgotten.
    fn replace(&self, name: &str, entry: Option<Entry>) {
        let entry = entry.map(Arc::new);
        let old = match &entry {
            Some(entry) => lock(&self.entries).insert(name.to_owned(), entry.clone()),
            None => lock(&self.entries).remove(name),
        };
        // The lock is free again before the old versions are dropped, which may take long.
        for version in old.iter().flat_map(|old| old.versions.keys()) {
            if !entry.as_ref().is_some_and(|entry| entry.versions.contains_key(version)) {
                tracing::info!(model = name, version, "unloaded");
            }
        }
    }
}
