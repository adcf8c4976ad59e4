//! A compilation as the compilation cache holds it: its image, and the little of its `core` module
//! that runs and sessions ask for.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use tenon_cache::{Entry, Store, StoredConstant, StoredModule};
use tenon_ir::{DispatchKey, Isolated, Module};
use tenon_jit::{Externals, Image};
use tenon_passes::CachedState;
use tenon_runtime::process::without_fork;
use tenon_runtime::threads::Threads;

use super::dispatch::Site;
use super::state_flow::StateFlow;
use super::{Code, Environment, Variant};
use crate::source::outline_of;

#[derive(Serialize, Deserialize)]
struct Record {
    image: Image,
    constants: Vec<StoredConstant>,
    /// In the order of the image's.
    sites: Vec<SiteRecord>,
    outline: StoredModule,
    state_flow: StateFlow,
    caches: Vec<CachedState>,
}

/// Its hash names the compilations of its body, which so can never be taken for another site's.
#[derive(Hash, Serialize, Deserialize)]
struct SiteRecord {
    keys: Vec<DispatchKey>,
    /// The body as the entry function, with the functions that it calls.
    module: StoredModule,
}

impl Variant {
    /// The compilation in an entry, if that and all that it refers to are there.
    pub(super) fn restore(
        entry: &Entry,
        environment: &Environment,
        helpers: &Threads,
    ) -> Option<Self> {
        let _span = tracing::info_span!("link from cache").entered();
        let store = entry.store();
        let Record { image, constants, sites, outline, state_flow, caches } = entry.record()?;
        let mut bodies = Vec::new();
        let mut sites_by_id = FxHashMap::default();
        for record in sites {
            let site_entry = store.entry(&record);
            let library = record.module.load(store)?;
            let body = Isolated::from(library.func(Module::ENTRY)?.clone());
            let keys = record.keys.into();
            let mut site =
                Site::new(library.into(), keys, body.clone(), environment.for_dispatch());
            site.keep_compilations_under(site_entry);
            sites_by_id.insert(body.id(), site);
            bodies.push(body);
        }

        let externals = Externals::restore(constants, bodies, store)?;
        let link = || environment.linker.link(&image, &externals, helpers, None);
        let code = Code::Native(without_fork(link).ok()?);
        Some(Self {
            module: outline.load(store)?.into(),
            is_restored: true,
            state_flow,
            code,
            caches,
            sites: sites_by_id,
            threads: environment.threads.clone(),
            _counted: Arc::downgrade(&environment.census),
        })
    }

    /// Saves a compilation that has just been linked from this image, and has its dispatches keep
    /// theirs too.
    pub(super) fn save(
        &mut self,
        entry: &Entry,
        image: Image,
        constants: Vec<StoredConstant>,
        dispatch_bodies: &[Isolated],
    ) {
        let _span = tracing::info_span!("save in cache").entered();
        let store = entry.store();
        let outline = StoredModule::save(&outline_of(&self.module), store);
        if let Some((outline, sites)) = outline.zip(self.save_sites(dispatch_bodies, store)) {
            let state_flow = self.state_flow.clone();
            let caches = self.caches.clone();
            entry.put_record(&Record { image, constants, sites, outline, state_flow, caches });
        }
    }

    fn save_sites(
        &mut self,
        dispatch_bodies: &[Isolated],
        store: &Store,
    ) -> Option<Vec<SiteRecord>> {
        let mut sites = Vec::new();
        for body in dispatch_bodies {
            let site = self.sites.get_mut(&body.id())?;
            let module = StoredModule::save(&site.body_with_callees(), store)?;
            let record = SiteRecord { keys: site.keys().to_vec(), module };
            site.keep_compilations_under(store.entry(&record));
            sites.push(record);
        }
        Some(sites)
    }
}
