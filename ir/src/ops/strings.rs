//! The `core` ops that look into strings, or make new ones. Those that only move elements, such as
//! `core.gather` and `core.concat`, take strings as they take numbers.
//!
//! A string is any bytes. With the attribute `unicode` an op reads them as UTF-8. Where an op goes
//! element by element, each of its operands has the result's shape, or is a scalar.
//!
//! Each op has one result. One that cuts strings into pieces gives a row of integers for each
//! piece, from which `core.string_slice` makes the pieces, and other ops any ragged or sparse form.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::core::guards;
use super::definition::{
    Control, Definition, Effects, Mapping, OperandUse, ResultOwner, Typing, attributes,
    only_in_place,
};
use super::draft::{Draft, Outcome};
use super::fields::{Field, take_field};
use super::operands::Operands;
use crate::ElementType::{self, Bool, F32, F64, I32, I64, Str, U8, U32, U64};
use crate::builder::{Result, Val};
use crate::{Attr, Attrs, Dim, Level, Op, TensorType, ensure};

/// The columns of the result of [`StringOp::Split`] and of the other ops that give pieces.
pub const PIECE_COLUMNS: usize = 4;
/// The most that [`StringOp::Format`] takes as a width or a precision.
const MAX_DIGITS: usize = 1 << 12;

macro_rules! string_ops {
    ($(
        $(#[$doc:meta])*
        $variant:ident $({ $($field:ident: $ty:ty),* })? $name:literal $signature:literal
    )*) => {
        /// An op on strings, with its attributes.
        #[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[allow(missing_docs, reason = "each op's description covers its attributes")]
        pub enum StringOp {
            $(
                #[doc = concat!("`", $name, " ", $signature, "`\n")]
                $(#[$doc])*
                $variant $({ $($field: $ty),* })?,
            )*
        }

        impl StringOp {
            pub(super) fn definition(&self) -> &'static Definition {
                match self {
                    $(Self::$variant { .. } => &const { definition($name, $signature) },)*
                }
            }

            pub(super) fn names() -> impl Iterator<Item = &'static str> {
                [$($name),*].into_iter()
            }

            /// Each attribute by name, unless it has its default.
            pub(super) fn fields(&self) -> Vec<(&'static str, Option<Attr>)> {
                match self {
                    $(Self::$variant $({ $($field),* })? => {
                        vec![$($((stringify!($field), $field.to_attr())),*)?]
                    })*
                }
            }

            /// Builds the op of this name, if there is one, taking its attributes out of `attrs`.
            pub(super) fn from_row(name: &str, attrs: &mut Attrs) -> std::result::Result<Option<Self>, String> {
                Ok(Some(match name {
                    $($name => Self::$variant $({
                        $($field: take_field(attrs, stringify!($field))?),*
                    })?,)*
                    _ => return Ok(None),
                }))
            }
        }
    };
}

string_ops! {
    /// Whether the two strings have the same bytes.
    Equal "core.string_equal" "(a, b) -> i1"
    /// The number of bytes or, with `unicode`, of those that do not continue a character.
    Length { unicode: bool } "core.string_length" "(x) -> i64"
    /// `length` units from `start` on, as far as the string has them, in the units of
    /// [`Self::Length`]. A negative number counts as 0.
    Slice { unicode: bool } "core.string_slice" "(x, start, length) -> string"
    /// For each `start` and `end`, the strings of that range of `x` with `separator` between them.
    /// It fails unless `0 <= start <= end <= n`.
    Join "core.string_join" "(x: [n], start, end, separator) -> string"
    /// Lower case, or `upper`: of ASCII's letters or, with `unicode`, by the full mappings that
    /// depend on no language. Then U+FFFD replaces each ill-formed sequence.
    Case { upper: bool, unicode: bool } "core.string_case" "(x) -> string"
    /// Lower case, or `upper`, by Unicode's simple mappings, which give one character for each.
    /// U+FFFD replaces each ill-formed sequence.
    SimpleCase { upper: bool } "core.string_simple_case" "(x) -> string"
    /// Without the white space at either end, which is what C's `isspace` takes.
    Strip "core.string_strip" "(x) -> string"
    /// A row for each piece: the position of its string, its own position among that string's
    /// pieces, and its start and length in bytes.
    ///
    /// A string is cut at each occurrence of `separator`, or at each run of white space if that is
    /// empty. With `at_any_byte` it is cut at each of the separator's bytes, or into single bytes
    /// if there are none, and an empty string has no piece. A positive `max_splits` bounds the cuts
    /// in each string.
    Split { at_any_byte: bool, skip_empty: bool }
        "core.string_split" "(x: [n], separator, max_splits) -> [?, 4] of i64"
    /// Whether the whole string matches `pattern`, which has the syntax and the meaning of RE2.
    Matches { pattern: Arc<str> } "core.regex_matches" "(x) -> i1"
    /// Replaces the first match of `pattern`, or `all`. In `rewrite`, `\0` to `\9` stand for the
    /// match and its groups, and two backslashes for one.
    Replace { pattern: Arc<str>, all: bool } "core.regex_replace" "(x, rewrite) -> string"
    /// A row for each token, as [`Self::Split`] gives them. The tokens are the matches of
    /// `pattern`, or what lies `between` those, and have at least `min_length` characters and never
    /// none. Of the matches that start first, the longest counts.
    ///
    /// A search goes on after the last match, or after the first character of one that is empty or
    /// too short to be a token.
    Tokens { pattern: Arc<str>, min_length: usize, between: bool }
        "core.regex_tokens" "(x: [n]) -> [?, 4] of i64"
    /// FarmHash's `Fingerprint64`.
    FarmHash "core.farmhash" "(x) -> ui64"
    /// MurmurHash64A.
    MurmurHash "core.murmurhash" "(x, seed) -> ui64"
    /// MurmurHash3 of 32 bits.
    MurmurHash3 "core.murmurhash3" "(x, seed) -> ui32"
    /// SipHash-2-4.
    SipHash "core.siphash" "(x, key0, key1) -> ui64"
    /// The number that each string spells, between any white space. It fails on one that spells
    /// none, or an integer that is out of range.
    Parse { to: ElementType } "core.string_parse" "(x) -> to"
    /// Each integer or float as C's `printf` spells it. `conversion` is `d`, `f`, `e` or `g`, and
    /// `flag` is empty, or one of `-`, `+`, `0`, `#` and a space.
    Format { conversion: Arc<str>, flag: Arc<str>, width: usize, precision: Option<usize> }
        "core.string_format" "(x) -> string"
    /// The bytes of all the strings, end to end.
    Bytes "core.string_bytes" "(x) -> [?] of ui8"
    /// A row for each character: the position of its string, its own position among that string's
    /// characters, its start in bytes, and its code point, which is -1 for an ill-formed sequence.
    CodePoints "core.string_code_points" "(x: [n]) -> [?, 4] of i64"
    /// The UTF-8 of each code point. It fails on one that is no Unicode scalar value.
    FromCodePoint "core.string_from_code_point" "(x: i32) -> string"
    /// Base64 in the alphabet for URLs.
    EncodeBase64 { pad: bool } "core.base64_encode" "(x) -> string"
    /// The inverse of [`Self::EncodeBase64`], with padding or without.
    DecodeBase64 "core.base64_decode" "(x) -> string"
    /// The first position in `keys` of each element, or -1. Both hold strings, or both `i64`.
    /// Constant keys are indexed once, when the model is loaded.
    Lookup "core.lookup" "(keys: [n], x) -> i64"
    /// For each name and each serialised `tf.Example`, the serialised `Feature` of that name, or an
    /// empty string. It fails on a malformed record.
    ///
    /// The context of a `SequenceExample` reads as an `Example`. With `lists` it gives its feature
    /// lists instead, each as a `Feature` of strings, which are the `Feature`s of its steps.
    ExampleFeatures { lists: bool }
        "core.example_features" "(names: [k], records: [n]) -> [k, n] of string"
    /// How many values each serialised `Feature` has, or -1 if it has no list. It fails, naming the
    /// feature, unless they are of type `element`: `i64`, `f32` or strings.
    FeatureLengths { element: ElementType } "core.feature_lengths" "(features, name) -> i64"
    /// The values of all the features, end to end. It fails as [`Self::FeatureLengths`] does.
    FeatureValues { element: ElementType } "core.feature_values" "(features, name) -> [?]"
}

/// Code calls the runtime for each, at every level, since most results cannot be allocated first.
const fn definition(name: &'static str, signature: &'static str) -> Definition {
    Definition {
        name,
        signature,
        levels: Level::ANY,
        effects: Effects::Pure(only_in_place),
        mapping: Mapping::Opaque,
        operands: OperandUse::Borrows,
        results: ResultOwner::Itself,
        control: Control::Sequential,
        typing: Typing::Rule(rule),
    }
}

fn rule<'b>(draft: &mut Draft<'_, 'b>) -> Result<Outcome<'b>> {
    attributes!(Op::Strings(op) = draft.op);
    match op {
        StringOp::Equal => each_element(draft, &[Str, Str], Bool),
        StringOp::Length { .. } => each_element(draft, &[Str], I64),
        StringOp::Slice { .. } => each_element(draft, &[Str, I64, I64], Str),
        StringOp::Case { .. }
        | StringOp::SimpleCase { .. }
        | StringOp::Strip
        | StringOp::EncodeBase64 { .. }
        | StringOp::DecodeBase64 => each_element(draft, &[Str], Str),
        StringOp::Matches { .. } => each_element(draft, &[Str], Bool),
        StringOp::Replace { .. } => each_element(draft, &[Str, Str], Str),
        StringOp::FarmHash => each_element(draft, &[Str], U64),
        StringOp::MurmurHash => each_element(draft, &[Str, U64], U64),
        StringOp::MurmurHash3 => each_element(draft, &[Str, U32], U32),
        StringOp::SipHash => each_element(draft, &[Str, U64, U64], U64),
        StringOp::FromCodePoint => each_element(draft, &[I32], Str),
        &StringOp::Parse { to } => {
            ensure!(matches!(to, I32 | I64 | U32 | U64 | F32 | F64), "cannot parse {to}");
            each_element(draft, &[Str], to)
        }
        StringOp::Format { conversion, flag, width, precision } => {
            let &[x] = draft.exactly()?;
            let element = x.element()?;
            let is_known = match &**conversion {
                "d" => matches!(element, I64 | U64) && precision.is_none(),
                "f" | "e" | "g" => element == F64,
                _ => false,
            };
            ensure!(is_known, "cannot format {element} by the conversion {conversion:?}");
            ensure!(matches!(&**flag, "" | "-" | "+" | "0" | "#" | " "), "{flag:?} is no flag");
            let digits = precision.unwrap_or(0).max(*width);
            ensure!(digits <= MAX_DIGITS, "{digits} digits are above the limit of {MAX_DIGITS}");
            each_element(draft, &[element], Str)
        }
        StringOp::Join => {
            have_elements(draft, &[Str, I64, I64, Str])?;
            has_rank(draft.operands[0], 1)?;
            of_common_shape(draft, &draft.operands[1..], Str)
        }
        StringOp::Split { .. } => {
            have_elements(draft, &[Str, Str, I64])?;
            for (&operand, rank) in draft.operands.iter().zip([1, 0, 0]) {
                has_rank(operand, rank)?;
            }
            Ok(pieces())
        }
        StringOp::CodePoints | StringOp::Tokens { .. } => {
            have_elements(draft, &[Str])?;
            has_rank(draft.operands[0], 1)?;
            Ok(pieces())
        }
        StringOp::Bytes => {
            have_elements(draft, &[Str])?;
            Ok(vector(U8))
        }
        StringOp::Lookup => {
            let &[keys, x] = draft.exactly()?;
            let element = guards::same_element(keys, x)?;
            ensure!(matches!(element, I64 | Str), "cannot look up {element}");
            has_rank(keys, 1)?;
            Ok(Outcome::Tensor(I64, x.extents()?))
        }
        StringOp::ExampleFeatures { .. } => {
            have_elements(draft, &[Str, Str])?;
            let &[names, records] = draft.exactly()?;
            has_rank(names, 1)?;
            has_rank(records, 1)?;
            let extents = draft.builder.collect([names.dim(0), records.dim(0)]);
            guards::is_shape(&extents)?;
            Ok(Outcome::Tensor(Str, extents))
        }
        &StringOp::FeatureLengths { element } => {
            are_features(draft, element)?;
            Ok(Outcome::Tensor(I64, draft.operands[0].extents()?))
        }
        &StringOp::FeatureValues { element } => {
            are_features(draft, element)?;
            Ok(vector(element))
        }
    }
}

fn each_element<'b>(
    draft: &Draft<'_, 'b>,
    elements: &[ElementType],
    result: ElementType,
) -> Result<Outcome<'b>> {
    have_elements(draft, elements)?;
    of_common_shape(draft, &draft.operands, result)
}

/// A result with the shape of those `operands` that are no scalars.
fn of_common_shape<'b>(
    draft: &Draft<'_, 'b>,
    operands: &[Val<'b>],
    result: ElementType,
) -> Result<Outcome<'b>> {
    let shaped: Vec<_> = operands.iter().copied().filter(|x| !x.ty().is_scalar()).collect();
    let extents = if shaped.is_empty() {
        draft.builder.no_extents()
    } else {
        guards::same_shape(&shaped, "the operands")?
    };
    Ok(Outcome::Tensor(result, extents))
}

fn have_elements(draft: &Draft, elements: &[ElementType]) -> Result<()> {
    if draft.operands.len() != elements.len() {
        return Err(draft.wrong_count());
    }
    for (operand, &element) in draft.operands.iter().zip(elements) {
        let name = element.numpy_name();
        ensure!(operand.element()? == element, "expected a {name} tensor, found {}", operand.ty());
        operand.rank()?;
    }
    Ok(())
}

fn has_rank(operand: Val, rank: usize) -> Result<()> {
    ensure!(operand.rank()? == rank, "expected a tensor of rank {rank}, found {}", operand.ty());
    Ok(())
}

fn are_features(draft: &Draft, element: ElementType) -> Result<()> {
    ensure!(matches!(element, I64 | F32 | Str), "a feature cannot hold {element}");
    have_elements(draft, &[Str, Str])?;
    has_rank(draft.operands[1], 0)
}

fn pieces<'b>() -> Outcome<'b> {
    let dims = [Dim::Dynamic, Dim::Static(PIECE_COLUMNS as i64)];
    Outcome::Typed(TensorType::ranked(I64, dims).into())
}

fn vector<'b>(element: ElementType) -> Outcome<'b> {
    Outcome::Typed(TensorType::ranked(element, [Dim::Dynamic]).into())
}
