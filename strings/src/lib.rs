//! What each op of [`StringOp`] computes, for the interpreter and for compiled code alike. Internal
//! to Tenon.
//!
//! Every loop reports its work to the run's [`Tally`], and every allocation that an operand decides
//! is counted there first. The longest stretch without a poll is one pass over one string at the
//! speed of memory, such as a comparison.
//!
//! ```
//! use tenon_ir::StringOp;
//! use tenon_runtime::host::{Controls, RunStrings, Tally, Tensor};
//!
//! let words = Tensor::from_strings(&[2], ["tenon", "Zapfen"]).unwrap();
//! let mut strings = RunStrings::default();
//! strings.share_input(&words.view().into());
//! let length = tenon_strings::prepare(&StringOp::Length { unicode: false }, None).unwrap();
//! let lengths = length.run(&[words], &strings, &mut Tally::new(&Controls::new(), 0)).unwrap();
//! assert_eq!(lengths.as_slice::<i64>().unwrap(), [5, 6]);
//! ```

/// Ends an op with a failure.
macro_rules! fail {
    ($($message:tt)*) => { return Err(tenon_runtime::host::RunError::Failed(format!($($message)*))) };
}

mod base64;
mod call;
mod example;
mod hashes;
mod lookup;
mod numbers;
mod regex;
mod split;
mod text;
mod unicode;

use std::sync::Arc;

use tenon_ir::{Dense, StringOp};
use tenon_runtime::host::{RunError, RunStrings, StringKernel, Tally, Tensor};

use call::Call;
use lookup::ConstantKeys;
pub use numbers::parse_number;
use regex::{Regex, Tokenizer};

type Result<T = Tensor<'static>> = std::result::Result<T, RunError>;

/// Whether an op looks things up in its first operand, so that [`prepare`] can use a constant one.
pub fn takes_keys(op: &StringOp) -> bool {
    matches!(op, StringOp::Lookup | StringOp::ExampleFeatures { .. })
}

/// The kernel of a verified op. It does once what need not be done in each run: it compiles a
/// pattern, and indexes the `keys` of an op that [takes some](takes_keys).
pub fn prepare(
    op: &StringOp,
    keys: Option<&Dense>,
) -> std::result::Result<Arc<dyn StringKernel>, String> {
    let keys = keys.map(ConstantKeys::new).transpose().map_err(|error| error.to_string())?;
    Ok(match op.clone() {
        StringOp::Equal => kernel(text::equal),
        StringOp::Length { unicode } => kernel(move |call| text::length(call, unicode)),
        StringOp::Slice { unicode } => kernel(move |call| text::slice(call, unicode)),
        StringOp::Join => kernel(text::join),
        StringOp::Case { upper, unicode: false } => kernel(move |call| text::case(call, upper)),
        StringOp::Case { upper, unicode: true } => kernel(move |call| unicode::case(call, upper)),
        StringOp::SimpleCase { upper } => kernel(move |call| unicode::simple_case(call, upper)),
        StringOp::Strip => kernel(text::strip),
        StringOp::Split { at_any_byte, skip_empty } => {
            kernel(move |call| split::split(call, at_any_byte, skip_empty))
        }
        StringOp::Matches { pattern } => {
            let regex = Regex::for_whole_strings(&pattern)?;
            kernel(move |call| regex.matches(call))
        }
        StringOp::Replace { pattern, all } => {
            let regex = Regex::new(&pattern)?;
            kernel(move |call| regex.replace(call, all))
        }
        StringOp::Tokens { pattern, min_length, between } => {
            let tokenizer = Tokenizer::new(&pattern, min_length, between)?;
            kernel(move |call| tokenizer.tokens(call))
        }
        StringOp::FarmHash => kernel(hashes::farmhash),
        StringOp::MurmurHash => kernel(hashes::murmurhash),
        StringOp::MurmurHash3 => kernel(hashes::murmurhash3),
        StringOp::SipHash => kernel(hashes::siphash),
        StringOp::Parse { to } => kernel(move |call| numbers::parse(call, to)),
        StringOp::Format { conversion, flag, width, precision } => {
            let format = numbers::Format { conversion, flag, width, precision };
            kernel(move |call| format.apply(call))
        }
        StringOp::Bytes => kernel(text::bytes),
        StringOp::CodePoints => kernel(unicode::code_points),
        StringOp::FromCodePoint => kernel(unicode::from_code_point),
        StringOp::EncodeBase64 { pad } => kernel(move |call| base64::encode(call, pad)),
        StringOp::DecodeBase64 => kernel(base64::decode),
        StringOp::Lookup => kernel(move |call| lookup::lookup(call, keys.as_ref())),
        StringOp::ExampleFeatures { lists } => {
            kernel(move |call| example::features(call, keys.as_ref(), lists))
        }
        StringOp::FeatureLengths { element } => kernel(move |call| example::lengths(call, element)),
        StringOp::FeatureValues { element } => kernel(move |call| example::values(call, element)),
    })
}

fn kernel(compute: impl Fn(&mut Call) -> Result + Send + Sync + 'static) -> Arc<dyn StringKernel> {
    Arc::new(Kernel(compute))
}

struct Kernel<F>(F);

impl<F: Fn(&mut Call) -> Result + Send + Sync> StringKernel for Kernel<F> {
    fn run(&self, operands: &[Tensor], strings: &RunStrings, tally: &mut Tally) -> Result {
        self.0(&mut Call { operands, strings, tally })
    }
}
