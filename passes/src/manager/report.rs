//! What a run of a pipeline cost, and what its passes counted and remarked.

use std::fmt::{self, Display};
use std::time::Duration;

use tenon_ir::Diagnostic;

use super::context::Notes;
use super::pipeline::Invocation;

/// What happened at one place of a pipeline, summed over the functions. A sequence has nothing but
/// its members.
pub(super) struct Record {
    pass: &'static str,
    pub(super) running: Duration,
    pub(super) verifying: Duration,
    pub(super) notes: Notes,
    pub(super) members: Vec<Record>,
}

impl Record {
    pub(super) fn new(invocation: &Invocation) -> Self {
        Self {
            pass: invocation.pass.name(),
            running: Duration::ZERO,
            verifying: Duration::ZERO,
            notes: Notes::default(),
            members: invocation.members.iter().map(Self::new).collect(),
        }
    }

    fn total_running(&self) -> Duration {
        self.running + self.members.iter().map(Self::total_running).sum()
    }
}

/// The time, statistics and remarks of each pass of a pipeline.
#[derive(Default)]
pub struct Report {
    pub(super) records: Vec<Record>,
}

impl Report {
    /// What the passes said of their decisions, in the order of the pipeline.
    pub fn remarks(&self) -> impl Iterator<Item = &Diagnostic> {
        self.outline().into_iter().flat_map(|(_, record)| &record.notes.remarks)
    }

    /// A table of wall times, with the members of a sequence below it.
    pub fn timing(&self) -> impl Display {
        let mut rows = Vec::new();
        let mut verifying = Duration::ZERO;
        for (indent, record) in self.outline() {
            rows.push((indent + record.pass, record.total_running()));
            verifying += record.verifying;
        }
        let total = verifying + self.records.iter().map(Record::total_running).sum();
        rows.push(("(verifier)".into(), verifying));
        rows.push(("Total".into(), total));

        fmt::from_fn(move |f| {
            write_heading(f, "Execution time report")?;
            writeln!(f, "  Total Execution Time: {:.4} seconds\n", total.as_secs_f64())?;
            writeln!(f, "  ----Wall Time----  ----Name----")?;
            for (name, time) in &rows {
                let share = 100.0 * time.div_duration_f64(total.max(Duration::from_nanos(1)));
                writeln!(f, "  {:8.4} ({share:5.1}%)  {name}", time.as_secs_f64())?;
            }
            Ok(())
        })
    }

    /// A list of what each pass counted, with the members of a sequence below it.
    pub fn statistics(&self) -> impl Display {
        fmt::from_fn(|f| {
            write_heading(f, "Pass statistics report")?;
            for (indent, record) in self.outline() {
                writeln!(f, "{indent}{}", record.pass)?;
                for (name, count) in &record.notes.statistics {
                    writeln!(f, "{indent}  (S) {count:>6} {name}")?;
                }
            }
            Ok(())
        })
    }

    /// Every record, each before its members, with the indentation that shows its depth.
    fn outline(&self) -> Vec<(String, &Record)> {
        let mut outline = Vec::new();
        let mut pending: Vec<_> = self.records.iter().rev().map(|record| (0, record)).collect();
        while let Some((depth, record)) = pending.pop() {
            outline.push(("  ".repeat(depth), record));
            pending.extend(record.members.iter().rev().map(|member| (depth + 1, member)));
        }
        outline
    }
}

fn write_heading(f: &mut fmt::Formatter<'_>, title: &str) -> fmt::Result {
    let rule = format!("==={}===", "-".repeat(73));
    writeln!(f, "{rule}\n{:25}... {title} ...\n{rule}", "")
}
