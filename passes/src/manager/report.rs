//! What a run of a pipeline cost, and what its passes counted.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::time::Duration;

use tenon_ir::Diagnostic;

pub(super) struct Record {
    pass: &'static str,
    pub(super) running: Duration,
    pub(super) verifying: Duration,
    pub(super) statistics: BTreeMap<&'static str, usize>,
    pub(super) remarks: Vec<Diagnostic>,
}

impl Record {
    pub(super) fn new(pass: &'static str) -> Self {
        Self {
            pass,
            running: Duration::ZERO,
            verifying: Duration::ZERO,
            statistics: BTreeMap::new(),
            remarks: Vec::new(),
        }
    }
}

/// The time and statistics of each pass of a pipeline, summed over the functions that it ran on.
#[derive(Default)]
pub struct Report {
    pub(super) records: Vec<Record>,
}

impl Report {
    /// What the passes said of their decisions, in order.
    pub fn remarks(&self) -> impl Iterator<Item = &Diagnostic> {
        self.records.iter().flat_map(|record| &record.remarks)
    }

    /// A table of wall times.
    pub fn timing(&self) -> impl Display {
        let verifying = self.records.iter().map(|record| record.verifying).sum();
        let passes = self.records.iter().map(|record| (record.pass, record.running));
        let rows: Vec<_> = passes.chain([("(verifier)", verifying)]).collect();
        let total: Duration = rows.iter().map(|&(_, time)| time).sum();
        fmt::from_fn(move |f| {
            write_heading(f, "Execution time report")?;
            writeln!(f, "  Total Execution Time: {:.4} seconds\n", total.as_secs_f64())?;
            writeln!(f, "  ----Wall Time----  ----Name----")?;
            rows.iter().chain([&("Total", total)]).try_for_each(|(name, time)| {
                let share = 100.0 * time.div_duration_f64(total.max(Duration::from_nanos(1)));
                writeln!(f, "  {:8.4} ({share:5.1}%)  {name}", time.as_secs_f64())
            })
        })
    }

    /// A list of what each pass counted.
    pub fn statistics(&self) -> impl Display {
        fmt::from_fn(|f| {
            write_heading(f, "Pass statistics report")?;
            self.records.iter().try_for_each(|record| {
                writeln!(f, "{}", record.pass)?;
                record
                    .statistics
                    .iter()
                    .try_for_each(|(name, count)| writeln!(f, "  (S) {count:>6} {name}"))
            })
        })
    }
}

fn write_heading(f: &mut fmt::Formatter<'_>, title: &str) -> fmt::Result {
    let rule = format!("==={}===", "-".repeat(73));
    writeln!(f, "{rule}\n{:25}... {title} ...\n{rule}", "")
}
