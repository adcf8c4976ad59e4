//! What can be known of integer scalars without running the program.

mod poly;
mod range;

pub use poly::Poly;
pub use range::Range;
