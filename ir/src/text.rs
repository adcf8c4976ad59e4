//! The text format, which is MLIR's.
//!
//! Printing, parsing and printing again gives the same text, and every constant keeps its bits. The
//! generic form is valid input to `mlir-opt --allow-unregistered-dialect`, and what that prints can
//! be read back. No text makes the parser panic; it checks syntax and names, and leaves the rest to
//! the verifier.
//!
//! ```
//! let text = "func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
//!     %y = core.add %x, %x : tensor<4xf32>
//!     return %y : tensor<4xf32>
//! }";
//! let module = tenon_ir::text::parse("double.mlir", text)?;
//! assert!(module.to_string().contains("%0 = core.add %arg0, %arg0 : tensor<4xf32>"));
//! # Ok::<(), tenon_ir::Diagnostic>(())
//! ```

mod parse;
mod print;
mod report;

pub use parse::parse;
#[doc(hidden)]
pub use parse::{parse_without_positions, reproducer_pipeline};
pub use print::Style;
pub use report::report;
#[doc(hidden)]
pub use report::report_as;
use unicode_bom::Bom;

/// The text of a file, less the byte-order mark that some editors write, or why it has none.
pub fn decode(bytes: &[u8]) -> Result<&str, String> {
    if matches!(Bom::from(bytes), Bom::Utf16Le | Bom::Utf16Be) {
        return Err("it is saved as UTF-16; save it as UTF-8".into());
    }
    str::from_utf8(bytes).map(unmarked).map_err(|error| format!("it is not UTF-8 text: {error}"))
}

/// `std::fs::read_to_string` keeps a byte-order mark, so text that is decoded already may have one.
fn unmarked(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}

/// The module attribute that holds the version of the format, and the version that is written.
/// Version 2 adds shorter spellings to version 1, and takes none away.
const FORMAT: (&str, i64) = ("tenon.format", 2);

/// The function attribute that states a level below `core`. Where it is absent, the ops tell.
const LEVEL: &str = "tenon.level";

/// Stand-ins for `func.call` and `func.return` in the generic form, wherever MLIR would refuse
/// those: it wants their types to equal the signature, and knows of no function inside or around an
/// op that it does not know.
const LOOSE_CALL: &str = "core.call";
const LOOSE_RETURN: &str = "core.return";

/// Attributes of `core.dispatch` that describe its body, where that has attributes or other result
/// types than the op.
const BODY_ATTRS: &str = "body_attrs";
const BODY_RESULTS: &str = "body_results";

fn starts_identifier(byte: u8) -> bool {
    byte.is_ascii_alphabetic() || byte == b'_'
}

fn continues_identifier(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'.')
}
