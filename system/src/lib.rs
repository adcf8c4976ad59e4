//! What both the readers of model files and the runtime need from the operating system. Internal to
//! Tenon.
//!
//! Nothing here knows of tensors or models.

pub mod mapping;
pub mod pages;
pub mod process;
pub mod slabs;
