//! The ONNX Runtime that a Python has installed, in a process of its own.

use std::fs;
use std::num::NonZero;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value as Json, json};
use tempfile::TempDir;
use tenon::Port;
use tenon_cases::{Named, npz};
use tenon_drop_in::more_outputs;

use super::costs::Costs;
use crate::timing::{LEAST_RUNS, LEAST_TIME};

/// It opens with the files that pass between the two processes.
const SCRIPT: &str = include_str!("peer.py");

pub struct Peer<'a> {
    python: &'a Path,
    model: &'a Path,
    threads: Option<NonZero<u16>>,
    folder: TempDir,
}

pub struct Timed {
    pub version: String,
    pub outputs: Named,
    pub costs: Costs,
}

impl<'a> Peer<'a> {
    pub fn new(
        python: &'a Path,
        model: &'a Path,
        inputs: &Named,
        threads: Option<NonZero<u16>>,
    ) -> Result<Self> {
        let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
        let inputs = inputs.iter().map(|(name, value)| (name.as_str(), value));
        npz::write(&folder.path().join("inputs.npz"), inputs, true)?;
        fs::write(folder.path().join("peer.py"), SCRIPT)?;
        Ok(Self { python, model, threads, folder })
    }

    /// Times the model, which has these `outputs`.
    pub fn time(&self, outputs: &[Port]) -> Result<Timed> {
        let request = json!({"least_runs": LEAST_RUNS, "least_s": LEAST_TIME.as_secs_f64()});
        let outputs = self.ask(request, outputs)?;
        let report: Json =
            serde_json::from_slice(&fs::read(self.folder.path().join("report.json"))?)?;
        let time = |key| report[key].as_f64().map(Duration::from_secs_f64).context(key);
        let costs = Costs {
            load: time("load_s")?,
            first_run: time("first_run_s")?,
            steady_run: time("median_s")?,
            memory: report["memory"].as_u64(),
        };
        let version = report["version"].as_str().context("version")?.to_owned();
        Ok(Timed { version, outputs, costs })
    }

    /// The values of these inner tensors, but for those that Python has no arrays for.
    pub fn fetch(&self, tensors: &[Port]) -> Result<Named> {
        let suffix = more_outputs(tensors.iter().map(Port::name));
        fs::write(self.folder.path().join("suffix"), suffix)?;
        self.ask(json!({"has_suffix": true}), tensors)
    }

    fn ask(&self, mut request: Json, outputs: &[Port]) -> Result<Named> {
        // Left to itself, ONNX Runtime counts the host's cores, also where the process has fewer.
        let every_core = || std::thread::available_parallelism().map_or(1, NonZero::get);
        request["threads"] =
            self.threads.map_or_else(every_core, |count| count.get().into()).into();
        let folder = self.folder.path();
        let ended = Command::new(self.python)
            .arg(folder.join("peer.py"))
            .args([self.model, folder])
            .arg(request.to_string())
            .env("ORT_DISABLE_TELEMETRY", "1")
            .stdin(Stdio::null())
            .output()
            .with_context(|| format!("cannot start {}: see --python", self.python.display()))?;
        let message = String::from_utf8_lossy(&ended.stderr);
        ensure!(
            ended.status.success(),
            "ONNX Runtime failed ({}): {}",
            ended.status,
            message.trim()
        );
        npz::read(&folder.join("outputs.npz"), outputs)
    }
}
