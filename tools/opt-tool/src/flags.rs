//! The command line. Flags have the names that `mlir-opt` gives them, and take one dash or two.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgMatches, CommandFactory, FromArgMatches, Parser};
use tenon_ir::text::{Style, report};
use tenon_passes::{Dumps, Pass, Pipeline, Registry, Selection};

use crate::failure::Failure;

const DEBUGGING: &str = "Debugging passes";
const PASSES: &str = "Passes (--list-passes adds their options, and the members of each sequence)";
const PRINTING: &str = "Printing";
const SEMANTICS: &str = "Checking results";

/// Reads Tenon's IR, runs passes on it and prints the result.
#[derive(Parser)]
#[command(name = "opt-tool", bin_name = "opt-tool", version, args_override_self = true)]
pub(crate) struct Flags {
    /// IR text, or - for standard input
    #[arg(value_name = "FILE", default_value = "-")]
    pub(crate) input: PathBuf,
    /// Where to write the result
    #[arg(short, value_name = "FILE", default_value = "-")]
    pub(crate) output: PathBuf,
    /// The passes to run, as in 'builtin.module(inline{max-ops=1000},func.func(canonicalize,cse))'
    #[arg(short, long, value_name = "PIPELINE")]
    pass_pipeline: Option<String>,
    /// Treat each part between lines of `// -----` as a file of its own
    #[arg(long)]
    pub(crate) split_input_file: bool,
    /// Succeed if the diagnostics are those that `// expected-error {{text}}` comments announce
    #[arg(long)]
    pub(crate) verify_diagnostics: bool,
    /// Accept ops of dialects that Tenon does not know
    #[arg(long)]
    pub(crate) allow_unregistered_dialect: bool,
    /// List the passes and their options
    #[arg(long)]
    pub(crate) list_passes: bool,
    /// List the dialects
    #[arg(long)]
    pub(crate) show_dialects: bool,

    /// Print every op in the generic form, which mlir-opt reads
    #[arg(long, help_heading = PRINTING)]
    mlir_print_op_generic: bool,
    /// Print the file, line and column of each op
    #[arg(long, help_heading = PRINTING)]
    mlir_print_debuginfo: bool,
    /// Leave out the location after each op
    #[arg(long, help_heading = PRINTING, conflicts_with = "mlir_print_debuginfo")]
    hide_locations: bool,
    /// Leave out constants of more than COUNT elements
    #[arg(long, value_name = "COUNT", help_heading = PRINTING)]
    mlir_elide_elementsattrs_if_larger: Option<usize>,

    /// Verify the IR after each pass, not only after the last
    #[arg(long, value_name = "BOOL", help_heading = DEBUGGING)]
    #[arg(action = ArgAction::Set, num_args = 0..=1)]
    #[arg(require_equals = true, default_value = "true", default_missing_value = "true")]
    #[arg(value_parser = clap::builder::BoolishValueParser::new())]
    pub(crate) verify_each: bool,
    /// Print the pipeline, with every option, before running it
    #[arg(long, help_heading = DEBUGGING)]
    pub(crate) dump_pass_pipeline: bool,
    /// Print the IR before these passes
    #[arg(long, value_name = "PASS,..", value_delimiter = ',', help_heading = DEBUGGING)]
    mlir_print_ir_before: Vec<String>,
    /// Print the IR after these passes
    #[arg(long, value_name = "PASS,..", value_delimiter = ',', help_heading = DEBUGGING)]
    mlir_print_ir_after: Vec<String>,
    /// Print the IR before each pass
    #[arg(long, help_heading = DEBUGGING)]
    mlir_print_ir_before_all: bool,
    /// Print the IR after each pass
    #[arg(long, help_heading = DEBUGGING)]
    mlir_print_ir_after_all: bool,
    /// Print the IR after a pass only if it changed; by itself, after any pass that changes it
    #[arg(long, help_heading = DEBUGGING)]
    mlir_print_ir_after_change: bool,
    /// Print the IR after a pass that fails
    #[arg(long, help_heading = DEBUGGING)]
    mlir_print_ir_after_failure: bool,
    /// Print why the passes decided as they did, such as why a tensor is stored and not fused
    #[arg(long, help_heading = DEBUGGING)]
    pub(crate) remarks: bool,
    /// Let patterns fire only N times in all, and name the last rewrite
    #[arg(long, value_name = "N", help_heading = DEBUGGING)]
    pub(crate) max_rewrites: Option<usize>,
    /// Print the time that each pass takes
    #[arg(long, help_heading = DEBUGGING)]
    pub(crate) mlir_timing: bool,
    /// Print what each pass counted
    #[arg(long, help_heading = DEBUGGING)]
    pub(crate) mlir_pass_statistics: bool,
    /// If a pass fails or crashes, write the input and the pipeline to FILE
    #[arg(long, value_name = "FILE", help_heading = DEBUGGING)]
    pub(crate) mlir_pass_pipeline_crash_reproducer: Option<PathBuf>,
    /// Make that reproducer from the failing pass alone, and the IR just before it
    #[arg(long, help_heading = DEBUGGING, requires = "mlir_pass_pipeline_crash_reproducer")]
    pub(crate) mlir_pass_pipeline_local_reproducer: bool,
    /// Run the pipeline that the input, a reproducer, holds
    #[arg(long, help_heading = DEBUGGING)]
    pub(crate) run_reproducer: bool,

    /// Run each public function before and after each pass, and name the first pass that changes a
    /// result
    #[arg(long, help_heading = SEMANTICS)]
    pub(crate) check_semantics: bool,
    /// Run @main on these inputs, in place of random ones
    #[arg(long, value_name = "FILE.npz", help_heading = SEMANTICS, requires = "check_semantics")]
    pub(crate) check_inputs: Option<PathBuf>,
    /// The seed of the random inputs
    #[arg(long, value_name = "N", default_value_t = 0)]
    #[arg(help_heading = SEMANTICS, requires = "check_semantics")]
    pub(crate) check_seed: u64,
    /// How far a float may move, as a share of 1 plus its magnitude
    #[arg(long, value_name = "X", default_value_t = 1e-4)]
    #[arg(help_heading = SEMANTICS, requires = "check_semantics")]
    pub(crate) check_tolerance: f64,

    /// The passes that were given as flags, in order, as a pipeline spells them.
    #[arg(skip)]
    passes: Vec<String>,
}

impl Flags {
    pub(crate) fn from_process(registry: &Registry) -> Result<Self, Failure> {
        let pass_flags = registry.passes().map(|pass| pass_flag(pass, registry));
        let arguments = std::env::args_os().map(with_two_dashes);
        let matches = Self::command().args(pass_flags).get_matches_from(arguments);
        let flags = Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
        for name in flags.mlir_print_ir_before.iter().chain(&flags.mlir_print_ir_after) {
            registry
                .find(name)
                .map_err(|complaint| Failure::Usage(format!("error: {complaint}")))?;
        }
        Ok(Self { passes: passes_in_order(&matches, registry), ..flags })
    }

    pub(crate) fn pipeline(&self, registry: &Registry) -> Result<Pipeline, Failure> {
        let ways = [self.pass_pipeline.is_some(), !self.passes.is_empty(), self.run_reproducer];
        if ways.into_iter().filter(|&is_used| is_used).count() > 1 {
            let message = "error: give only one of --pass-pipeline, --run-reproducer and the \
                           flags of single passes";
            return Err(Failure::Usage(message.into()));
        }
        let text = self.pass_pipeline.clone().unwrap_or_else(|| self.passes.join(","));
        Pipeline::parse(&text, registry)
            .map_err(|error| Failure::Usage(report(&error, Pipeline::FILE, &text)))
    }

    pub(crate) fn style(&self) -> Style {
        Style::default()
            .generic(self.mlir_print_op_generic)
            .debug_info(self.mlir_print_debuginfo)
            .hide_locations(self.hide_locations)
            .elide_above(self.mlir_elide_elementsattrs_if_larger)
    }

    pub(crate) fn dumps(&self) -> Dumps {
        let after_any_change =
            self.mlir_print_ir_after_change && self.mlir_print_ir_after.is_empty();
        let after_all = self.mlir_print_ir_after_all || after_any_change;
        Dumps::new(self.style())
            .before(selection(self.mlir_print_ir_before_all, &self.mlir_print_ir_before))
            .after(selection(after_all, &self.mlir_print_ir_after))
            .only_changes(self.mlir_print_ir_after_change)
            .failures(self.mlir_print_ir_after_failure)
    }
}

fn selection(is_all: bool, names: &[String]) -> Selection {
    if is_all { Selection::All } else { Selection::Named(names.into()) }
}

/// `--pass`, or `--pass=options`, which may be given several times.
fn pass_flag(pass: &Pass, registry: &Registry) -> Arg {
    Arg::new(pass.name())
        .long(pass.name())
        .help(pass.summary())
        .help_heading(PASSES)
        .hide(registry.is_member_only(pass))
        .action(ArgAction::Append)
        .value_name("OPTIONS")
        .num_args(0..=1)
        .require_equals(true)
        .default_missing_value("")
}

/// Turns `-cse` into `--cse`, and leaves `-o` alone.
fn with_two_dashes(argument: OsString) -> OsString {
    let Some(flag) = argument.to_str().and_then(|argument| argument.strip_prefix('-')) else {
        return argument;
    };
    let name = flag.split_once('=').map_or(flag, |(name, _)| name);
    if name.starts_with('-') || name.len() <= 1 { argument } else { format!("--{flag}").into() }
}

/// The passes that were given as flags, as a pipeline spells them.
fn passes_in_order(matches: &ArgMatches, registry: &Registry) -> Vec<String> {
    let mut by_position = BTreeMap::new();
    for name in registry.passes().map(Pass::name) {
        let positions = matches.indices_of(name).into_iter().flatten();
        let options = matches.get_many::<String>(name).into_iter().flatten();
        for (position, options) in positions.zip(options) {
            let pass =
                if options.is_empty() { name.into() } else { format!("{name}{{{options}}}") };
            by_position.insert(position, pass);
        }
    }
    by_position.into_values().collect()
}
