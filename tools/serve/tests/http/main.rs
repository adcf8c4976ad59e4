//! The server as its clients see it: the real binary, on a free port of 127.0.0.1.

mod config;
mod connections;
mod harness;
mod limits;
mod routes;
mod tensors;
