//! Keeps the library in memory once it is loaded. Some clients unload it after releasing their
//! sessions, when a model's helper threads or its last compilation may not have ended yet.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
    }
}
