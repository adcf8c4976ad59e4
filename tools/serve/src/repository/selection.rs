//! Works out which versions of one model to serve, from its folder and from what is served now.
//!
//! A version whose files have not changed is kept as it is. A failure never takes anything away:
//! what was being served stands in for the version that does not load.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use tenon_driver::abridge;

use super::loader::{self, Loader, Source};
use super::{Entry, Failure, layout};
use crate::config::Config;
use crate::served::Served;

/// Loads what has changed. `old` goes on being served meanwhile.
pub fn select(loader: &Loader, name: &str, folder: &Path, old: &Entry) -> Entry {
    select_versions(loader, name, folder, old).unwrap_or_else(|error| Entry {
        versions: old.versions.clone(),
        failures: vec![failure(loader, name, None, &error)],
        is_unloaded: false,
    })
}

fn select_versions(loader: &Loader, name: &str, model_folder: &Path, old: &Entry) -> Result<Entry> {
    let folders = layout::version_folders(model_folder)?;
    let fingerprints: BTreeMap<_, _> = folders
        .iter()
        .map(|(&version, folder)| (version, loader::fingerprint(model_folder, folder)))
        .collect();
    let config = &Arc::new(Config::of_model(model_folder)?);
    let policy = &config.versions;
    policy.check_pins(&folders)?;

    let mut entry = Entry::default();
    let candidates: BTreeSet<_> = folders.keys().chain(old.versions.keys()).copied().collect();
    for version in candidates.into_iter().rev().filter(|&version| policy.allows(version)) {
        if entry.versions.len() == policy.max_count() {
            break;
        }
        let mut served = old.versions.get(&version).cloned();
        match (folders.get(&version), fingerprints.get(&version)) {
            (_, Some(now)) if served.as_ref().is_some_and(|it| it.fingerprint == *now) => {}
            (Some(folder), Some(&fingerprint)) => {
                let predecessor = served.as_ref().or(old.versions.values().last()).map(|it| &**it);
                let source = Source {
                    name,
                    version,
                    model_folder,
                    folder,
                    config,
                    fingerprint,
                    predecessor,
                };
                match load(loader, &source) {
                    Ok(loaded) => served = Some(loaded),
                    Err(failure) => entry.failures.push(failure),
                }
            }
            // Its folder has gone. It stays only as a stand-in for a higher one.
            _ if entry.failures.is_empty() => continue,
            _ => {}
        }
        entry.versions.extend(served.map(|served| (version, served)));
    }
    // As when a roll-back or a new pin leads to a broken version.
    if entry.versions.is_empty() {
        entry.versions = old.versions.clone();
    }
    Ok(entry)
}

fn load(loader: &Loader, source: &Source) -> Result<Arc<Served>, Failure> {
    let Source { name, version, .. } = *source;
    let start = Instant::now();
    let served =
        loader.load(source).map_err(|error| failure(loader, name, Some(version), &error))?;
    let milliseconds = start.elapsed().as_millis() as u64;
    loader.metrics.record_load(name, true);
    tracing::info!(model = name, version, milliseconds, "loaded");
    Ok(served.into())
}

fn failure(loader: &Loader, model: &str, version: Option<u64>, error: &anyhow::Error) -> Failure {
    let reason = abridge(format!("{error:#}"));
    loader.metrics.record_load(model, false);
    tracing::error!(model, version, error = reason, "load failed");
    Failure { version, reason }
}
