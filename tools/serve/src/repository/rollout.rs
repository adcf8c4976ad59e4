//! The thread that loads and unloads models, one at a time, and the ways to set it going.

use std::collections::{BTreeMap, BTreeSet};
use std::future::pending;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Result, bail};
use axum::http::StatusCode;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep, timeout_at};

use super::{Entry, Fingerprint, Loader, Repository, layout, selection};
use crate::flags::Flags;
use crate::refusal::Refusal;

const MAX_WAITING_ORDERS: usize = 16;

pub struct Rollouts {
    orders: mpsc::Sender<(Order, Reply)>,
    allows_control: bool,
}

type Reply = oneshot::Sender<Result<(), Refusal>>;

enum Order {
    Rescan,
    Poll,
    Load(String),
    Unload(String),
}

/// What the thread owns.
struct Keeper {
    repository: Arc<Repository>,
    loader: Loader,
    sightings: BTreeMap<String, Sighting>,
}

/// A model's folder as the last poll saw it.
struct Sighting {
    fingerprint: Fingerprint,
    is_acted_on: bool,
}

impl Rollouts {
    /// Loads every model first. It fails if none is served and none can come later, or if one does
    /// not load and the flags say to exit then.
    pub fn start(repository: Arc<Repository>, loader: Loader, flags: &Flags) -> Result<Self> {
        let folders = layout::model_folders(&repository.root)?;
        let mut keeper = Keeper { repository, loader, sightings: BTreeMap::new() };
        let mut first_failure = None;
        for (name, folder) in &folders {
            match keeper.load(name, folder) {
                Ok(()) => {}
                Err(refusal) if flags.exit_on_error => bail!(refusal),
                Err(refusal) => _ = first_failure.get_or_insert(refusal),
            }
        }
        let awaits_models = flags.poll.is_some() || flags.allow_model_control;
        if keeper.repository.all_served().is_empty() && !awaits_models {
            let root = &keeper.repository.root;
            match first_failure {
                Some(refusal) => bail!("no model has loaded: {refusal}"),
                None => {
                    bail!("{root:?} has no subfolders; each model needs one, as in NAME/model.onnx")
                }
            }
        }
        let (orders, mut received) = mpsc::channel::<(Order, Reply)>(MAX_WAITING_ORDERS);
        thread::Builder::new().name("loader".to_owned()).spawn(move || {
            while let Some((order, reply)) = received.blocking_recv() {
                _ = reply.send(keeper.obey(order));
            }
        })?;
        Ok(Self { orders, allows_control: flags.allow_model_control })
    }

    /// Brings every model up to date with the folder.
    pub async fn rescan(&self) {
        tracing::info!("rescanning");
        self.order_for_operator(Order::Rescan).await;
        tracing::info!("rescanned");
    }

    /// Without a period it only waits.
    pub async fn poll_for_ever(&self, period: Option<Duration>) {
        let Some(period) = period else {
            return pending().await;
        };
        loop {
            sleep(period).await;
            self.order_for_operator(Order::Poll).await;
        }
    }

    /// `parameters` are the keys of those that the client has sent.
    pub async fn load(
        &self,
        name: &str,
        parameters: &[String],
        deadline: Instant,
    ) -> Result<(), Refusal> {
        if let Some(key) =
            parameters.iter().find(|key| *key == "config" || key.starts_with("file:"))
        {
            return Err(Refusal::bad_request(format!(
                "the parameter {key:?} is not supported: a model comes only from the models folder"
            )));
        }
        self.order_for_client(Order::Load(name.to_owned()), deadline).await
    }

    pub async fn unload(&self, name: &str, deadline: Instant) -> Result<(), Refusal> {
        self.order_for_client(Order::Unload(name.to_owned()), deadline).await
    }

    async fn order_for_operator(&self, order: Order) {
        let (reply, outcome) = oneshot::channel();
        _ = self.orders.send((order, reply)).await;
        if let Ok(Err(refusal)) = outcome.await {
            tracing::error!(error = refusal.message(), "rescan failed");
        }
    }

    async fn order_for_client(&self, order: Order, deadline: Instant) -> Result<(), Refusal> {
        if !self.allows_control {
            let message = "loading and unloading need the server's flag --allow-model-control";
            return Err(Refusal::new(StatusCode::FORBIDDEN, message));
        }
        let (reply, outcome) = oneshot::channel();
        self.orders.try_send((order, reply)).map_err(|_| {
            Refusal::new(
                StatusCode::TOO_MANY_REQUESTS,
                "too many loads are waiting; try again later",
            )
        })?;
        let late = |_| {
            let message =
                "the request passed its deadline; its work goes on, as the index will show";
            Refusal::new(StatusCode::GATEWAY_TIMEOUT, message)
        };
        let outcome = timeout_at(deadline, outcome).await.map_err(late)?;
        outcome.map_err(|_| Refusal::internal("the thread that loads models has ended"))?
    }
}

impl Keeper {
    fn obey(&mut self, order: Order) -> Result<(), Refusal> {
        match order {
            Order::Rescan => self.update_all(|_, _, _| true),
            Order::Poll => self.update_all(Self::has_just_settled),
            Order::Load(name) => {
                let folders = self.folders()?;
                let absent = || Refusal::not_found(format!("the folder has no model {name:?}"));
                self.load(&name, folders.get(&name).ok_or_else(absent)?)
            }
            Order::Unload(name) => {
                self.repository.entry(&name)?;
                let unloaded = Entry { is_unloaded: true, ..Entry::default() };
                self.repository.replace(&name, Some(unloaded));
                Ok(())
            }
        }
    }

    /// Loads or drops each model that `is_due`. If the folder cannot be listed, all stays as it is.
    fn update_all(
        &mut self,
        is_due: impl Fn(&mut Self, &str, Option<&PathBuf>) -> bool,
    ) -> Result<(), Refusal> {
        let folders = self.folders()?;
        let entries = self.repository.entries();
        let unloaded: BTreeSet<_> =
            entries.iter().filter(|(_, it)| it.is_unloaded).map(|(name, _)| name.clone()).collect();
        // The entries are let go, or they would keep old versions to the end of the scan.
        let names: BTreeSet<_> = entries.into_keys().chain(folders.keys().cloned()).collect();
        self.sightings.retain(|name, _| names.contains(name));
        for name in &names {
            match folders.get(name) {
                folder if !is_due(self, name, folder) => {}
                None => self.repository.replace(name, None),
                Some(_) if unloaded.contains(name) => {}
                // A failure has been logged, and the index shows it.
                Some(folder) => _ = self.load(name, folder),
            }
        }
        Ok(())
    }

    /// Whether a model's folder has changed, and then stayed as it is from one poll to the next. So
    /// a copy that is under way is left alone, and a broken version is tried only once.
    fn has_just_settled(&mut self, name: &str, folder: Option<&PathBuf>) -> bool {
        let fingerprint = Fingerprint::of(folder);
        match self.sightings.get_mut(name) {
            Some(last) if last.fingerprint == fingerprint => {
                !std::mem::replace(&mut last.is_acted_on, true)
            }
            _ => {
                self.sightings
                    .insert(name.to_owned(), Sighting { fingerprint, is_acted_on: false });
                false
            }
        }
    }

    /// Fails if any version does, though the others are served.
    fn load(&self, name: &str, folder: &Path) -> Result<(), Refusal> {
        let old = self.repository.entry(name).unwrap_or_else(|_| Arc::default());
        let entry = selection::select(&self.loader, name, folder, &old);
        let refusal = entry
            .failures
            .first()
            .map(|failure| Refusal::bad_request(format!("model {name:?}: {}", failure.reason)));
        self.repository.replace(name, Some(entry));
        refusal.map_or(Ok(()), Err)
    }

    fn folders(&self) -> Result<BTreeMap<String, PathBuf>, Refusal> {
        let folders = layout::model_folders(&self.repository.root);
        folders.map_err(|error| Refusal::internal(format!("{error:#}")))
    }
}
