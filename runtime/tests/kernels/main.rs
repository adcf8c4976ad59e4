//! The compute routines against naive references.
#![allow(unsafe_code)]

mod attention;
mod conv;
mod gemm;
mod harness;
mod math;
mod threads;
mod winograd;
