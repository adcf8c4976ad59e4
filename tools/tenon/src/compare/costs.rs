//! The time and memory that a runtime takes for a model.

use std::fs;
use std::io::{self, Write};
use std::time::Duration;

use bytesize::ByteSize;

pub struct Costs {
    pub load: Duration,
    pub first_run: Duration,
    /// The median.
    pub steady_run: Duration,
    /// How far the resident memory rose, in bytes. Only Linux tells.
    pub memory: Option<u64>,
}

impl Costs {
    /// Prints Tenon's costs, and `theirs` of ONNX Runtime.
    pub fn print_beside(
        &self,
        theirs: &Self,
        version: &str,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let mut row = |name: &str, ours: &str, theirs: &str, ratio: &str| {
            writeln!(out, "{name:<12}{ours:>12}{theirs:>22}{ratio:>8}")
        };
        row("\n            ", "Tenon", &format!("ONNX Runtime {version}"), "ratio")?;
        for (name, ours, theirs) in [
            ("load", self.load, theirs.load),
            ("first run", self.first_run, theirs.first_run),
            ("steady run", self.steady_run, theirs.steady_run),
        ] {
            let ratio = format!("{:.2}", ours.div_duration_f64(theirs));
            row(name, &format!("{ours:.2?}"), &format!("{theirs:.2?}"), &ratio)?;
        }
        if let Some((ours, theirs)) = self.memory.zip(theirs.memory) {
            let ratio = format!("{:.2}", ours as f64 / theirs as f64);
            row("peak memory", &ByteSize(ours).to_string(), &ByteSize(theirs).to_string(), &ratio)?;
        }
        Ok(())
    }
}

/// Tells how far the resident memory of this process has peaked above what it was at the start.
pub struct MemoryMeter(Option<u64>);

impl MemoryMeter {
    pub fn start() -> Self {
        Self(status_bytes("VmRSS:"))
    }

    pub fn growth(&self) -> Option<u64> {
        Some(status_bytes("VmHWM:")?.saturating_sub(self.0?))
    }
}

fn status_bytes(field: &str) -> Option<u64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix(field))?;
    let kibibytes: u64 = line.split_whitespace().next()?.parse().ok()?;
    Some(kibibytes * 1024)
}
