//! The server as its clients see it: the real binary, on a free port of 127.0.0.1.

mod batching;
mod config;
mod connections;
mod grpc;
mod harness;
mod limits;
mod operations;
#[cfg(unix)]
mod rollouts;
mod routes;
mod sequences;
mod tensorflow;
mod tensors;
