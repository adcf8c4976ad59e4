//! ONNX Runtime's session options: which are honoured, which only tune it, and which are refused.

use std::collections::BTreeMap;
use std::env;

use tenon::{Numerics, Options, Specialize};

use crate::{Error, Extent};

/// It names a compilation cache, for the programs that cannot be changed to ask for one.
const CACHE_VARIABLE: &str = "TENON_ORT_CACHE";

/// The config entries that are refused unless they are off, and what each asks for. Any other entry
/// of ONNX Runtime's only tunes it, and it ignores those that it does not know.
const REFUSED: [(&str, &str); 11] = [
    ("ep.context_enable", "saving a context model"),
    ("mlas.enable_gemm_fastmath_arm64_bfloat16", "products in bfloat16"),
    ("optimization.enable_cast_chain_elimination", "leaving casts out"),
    ("optimization.enable_gelu_approximation", "approximating Gelu"),
    ("session.compile_only", "sessions that only compile"),
    ("session.disable_cpu_ep_fallback", "a session without the CPU"),
    ("session.enable_profiling", "ONNX Runtime's profiles"),
    ("session.enable_quant_qdq_cleanup", "leaving quantisation out"),
    ("session.model_external_initializers_file_folder_path", "external data of a model in memory"),
    ("session.optimized_model_filepath", "saving an optimised model"),
    ("session.set_denormal_as_zero", "flushing denormals to zero"),
];

/// The options of a session that matter to Tenon.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// How many threads a run may use. Below 1, it is every core.
    pub threads: i32,
    /// Whether equal inputs must give equal bits in every run.
    pub is_deterministic: bool,
    /// The config entries: ONNX Runtime's, and Tenon's own, whose keys start with `tenon.`.
    pub entries: BTreeMap<String, String>,
    pub overrides: Vec<(ExtentOverride, i64)>,
}

/// Which open extents of the inputs are given a size.
#[derive(Clone, Debug)]
pub enum ExtentOverride {
    Name(String),
    Denotation(String),
}

impl Settings {
    pub(crate) fn options(&self) -> Result<Options, Error> {
        let mut options = with_threads(Options::new(), self.threads)?;
        if self.is_deterministic {
            options = options.specialize(Specialize::Off);
        }
        if let Some(folder) = env::var_os(CACHE_VARIABLE).filter(|folder| !folder.is_empty()) {
            options = options.cache(folder);
        }
        // In the order of the keys, Tenon's own come last and so have the last word.
        for (key, value) in &self.entries {
            options = with_entry(options, key, value)?;
        }
        Ok(options)
    }

    /// The size that an open extent is given, if any.
    pub(crate) fn size_of(&self, extent: &Extent) -> Result<Option<usize>, Error> {
        let matches = |choice: &ExtentOverride| match choice {
            ExtentOverride::Name(name) => !name.is_empty() && *name == extent.name,
            ExtentOverride::Denotation(denotation) => {
                !denotation.is_empty() && denotation.eq_ignore_ascii_case(&extent.denotation)
            }
        };
        let Some(&(_, size)) = self.overrides.iter().rfind(|(choice, _)| matches(choice)) else {
            return Ok(None);
        };
        let negative = |_| Error::invalid_argument(format!("an extent cannot be {size}"));
        size.try_into().map(Some).map_err(negative)
    }
}

fn with_threads(options: Options, count: i32) -> Result<Options, Error> {
    match u16::try_from(count.max(0)) {
        Ok(0) => Ok(options),
        Ok(count) => Ok(options.threads(count.into())),
        Err(_) => Err(Error::invalid_argument(format!("a run cannot have {count} threads"))),
    }
}

fn with_entry(options: Options, key: &str, value: &str) -> Result<Options, Error> {
    let invalid = |cause: String| Error::invalid_argument(format!("config entry {key:?}: {cause}"));
    let is_on = !matches!(value, "" | "0");
    if is_on && let Some((_, what)) = REFUSED.iter().find(|(refused, _)| *refused == key) {
        return Err(Error::unsupported(format_args!(
            "{what}, which the config entry {key:?} asks for"
        )));
    }
    Ok(match key {
        "session.intra_op_num_threads" => {
            let count = value.parse().map_err(|_| invalid(format!("{value:?} is no count")))?;
            with_threads(options, count)?
        }
        "session.use_deterministic_compute" if is_on => options.specialize(Specialize::Off),
        // This asks for quantised graphs to be computed as they are written.
        "session.disable_quant_qdq" if is_on => options.numerics(Numerics::Strict),
        "session.gqa_value_layout" if !matches!(value, "" | "BNSH") => {
            return Err(Error::unsupported(format_args!("the layout {value:?} in {key:?}")));
        }
        "tenon.cache" if !value.is_empty() => options.cache(value),
        "tenon.numerics" => options.numerics(value.parse().map_err(invalid)?),
        "tenon.specialize" => options.specialize(value.parse().map_err(invalid)?),
        _ if key.starts_with("tenon.") => {
            return Err(invalid(format!("Tenon has no such setting, or it cannot be {value:?}")));
        }
        _ => options,
    })
}
