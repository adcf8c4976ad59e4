//! Gives the driver the digest of all that decides what it compiles: the sources of the crates below
//! it, and the Rust compiler. A compilation cache keeps the entries of each such build apart.
//!
//! The executable's own identity would not do, since `tenon compile`, the server and the Python
//! package must share one cache.

use std::hash::{Hash, Hasher};
use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

use twox_hash::XxHash3_64;
use walkdir::WalkDir;

/// Those of the workspace in which the driver's dependencies lie.
const FOLDERS: [&str; 10] = [
    "codegen/jit",
    "element",
    "embed/driver",
    "formats",
    "frontends",
    "ir",
    "passes",
    "runtime",
    "strings",
    "system",
];

fn main() -> io::Result<()> {
    let variable = |name| env::var(name).expect("Cargo sets it");
    let mut hasher = XxHash3_64::new();
    Command::new(variable("RUSTC")).arg("-vV").output()?.stdout.hash(&mut hasher);
    variable("TARGET").hash(&mut hasher);

    for folder in FOLDERS {
        let found = WalkDir::new(Path::new("../..").join(folder)).max_depth(2).sort_by_file_name();
        for entry in found {
            let entry = entry?;
            if entry.file_name() == "src" {
                hash_sources(entry.path(), &mut hasher)?;
            }
        }
    }
    println!("cargo::rustc-env=TENON_BUILD={:016x}", hasher.finish());
    Ok(())
}

fn hash_sources(folder: &Path, hasher: &mut XxHash3_64) -> io::Result<()> {
    println!("cargo::rerun-if-changed={}", folder.display());
    for entry in WalkDir::new(folder).sort_by_file_name() {
        let entry = entry?;
        if entry.file_type().is_file() {
            (entry.path(), fs::read(entry.path())?).hash(hasher);
        }
    }
    Ok(())
}
