//! The table of where a steady run's time goes. Names from the model are printed quoted and
//! escaped.

use std::collections::HashSet;
use std::io::{self, Write};
use std::time::Duration;

use serde_json::{Value, json};
use tenon_driver::Measurement;
use tenon_ir::{Func, Loc, OpId};

use crate::explain::steps::{is_control_flow, is_step, origin, title};

/// The longest first.
pub struct Steps(Vec<Step>);

#[derive(Default)]
struct Step {
    title: String,
    nodes: Vec<Loc>,
    /// The loops and branches around it, innermost first.
    within: Vec<Loc>,
    /// In one run.
    calls: f64,
    share: f64,
    seconds: f64,
}

impl Steps {
    /// Shares out the time of one `steady` run by the samples of some `runs`.
    pub fn new(measurements: &[Measurement], runs: usize, steady: Duration) -> Self {
        let total =
            measurements.iter().map(|measurement| measurement.samples).sum::<usize>().max(1);
        let step = |&Measurement { ref step, calls, samples }: &Measurement| {
            let (described, calls) = match step {
                Some((func, id)) => (Step::describe(func, *id), calls),
                None => {
                    (Step { title: "passing inputs and outputs".into(), ..Step::default() }, runs)
                }
            };
            let share = samples as f64 / total as f64;
            Step {
                calls: calls as f64 / runs as f64,
                share,
                seconds: share * steady.as_secs_f64(),
                ..described
            }
        };
        let mut steps = Vec::from_iter(measurements.iter().map(step));
        steps.sort_by(|a, b| b.share.total_cmp(&a.share));
        Self(steps)
    }

    pub fn print(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "\n{:>6}{:>12}{:>10}  step", "share", "ms", "calls")?;
        for Step { title, nodes, within, calls, share, seconds } in &self.0 {
            writeln!(
                out,
                "{:>5.1}%{:>12.4}{:>10}  {title}",
                share * 100.0,
                seconds * 1e3,
                (calls * 100.0).round() / 100.0
            )?;
            for (label, locs) in [("from", nodes), ("in", within)] {
                let names = Vec::from_iter(locs.iter().filter_map(origin));
                if !names.is_empty() {
                    writeln!(out, "{:32}{label} {}", "", names.join(", "))?;
                }
            }
        }
        writeln!(out)
    }

    pub fn to_json(&self) -> Value {
        let named = |locs: &[Loc]| {
            Value::from_iter(
                locs.iter().map(|loc| json!({"name": loc.node(), "op": loc.source_op()})),
            )
        };
        let step = |Step { title, nodes, within, calls, share, seconds }: &Step| json!({"step": title, "nodes": named(nodes), "within": named(within), "calls": calls, "time_s": seconds, "share": share});
        self.0.iter().map(step).collect()
    }
}

impl Step {
    /// A step of a function or, with `None`, the code between its steps.
    fn describe(func: &Func, id: Option<OpId>) -> Self {
        let body = [func.body()];
        let parent = |&id: &OpId| func.parent_op(func.parent_region(id));
        let regions = id.map_or(&body[..], |id| func.regions(id)).iter();
        let inner: Vec<_> = match id {
            Some(id) if !is_control_flow(func, id) => {
                regions.flat_map(|&region| func.walk(region)).collect()
            }
            _ => regions
                .flat_map(|&region| func.ops(region))
                .filter(|&id| is_scalar_code(func, id))
                .collect(),
        };
        let mut seen = HashSet::new();
        let locs = id.into_iter().chain(inner).map(|id| func.loc(id));
        Self {
            title: id.map_or("scalar code and allocation".into(), |id| title(func, id)),
            nodes: locs
                .filter(|loc| origin(loc).is_some_and(|origin| seen.insert(origin)))
                .cloned()
                .collect(),
            within: std::iter::successors(id, parent)
                .skip(1)
                .map(|id| func.loc(id).clone())
                .collect(),
            ..Self::default()
        }
    }
}

fn is_scalar_code(func: &Func, id: OpId) -> bool {
    !is_step(func, id) && func.op(id).is_elementwise()
}
