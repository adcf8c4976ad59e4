//! What compiled models call while they run. Internal to Tenon; it knows no IR.

pub mod host;
