//! Input and output. `-` is the standard stream, and a file is written whole or not at all.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use crate::Failure;

pub(crate) fn is_standard(path: &Path) -> bool {
    path == "-"
}

/// The name that locations give the input, and its text.
pub(crate) fn read(path: &Path) -> Result<(String, String), Failure> {
    let (name, text) = match is_standard(path) {
        true => ("<stdin>".into(), io::read_to_string(io::stdin())),
        false => (path.display().to_string(), fs::read_to_string(path)),
    };
    let text = text.map_err(|error| {
        let hint = if error.kind() == ErrorKind::InvalidData { "; `tenon import` turns a model into text" } else { "" };
        Failure::Refused(format!("{name}: error: cannot read IR text: {error}{hint}"))
    })?;
    Ok((name, text))
}

pub(crate) fn write(path: &Path, text: &str) -> Result<(), Failure> {
    let written = match is_standard(path) {
        true => io::stdout().write_all(text.as_bytes()),
        false => tenon_output_file::write(path, |file| file.write_all(text.as_bytes())),
    };
    match written {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::Refused(format!("{}: error: cannot write: {error}", path.display())))
        }
        _ => Ok(()),
    }
}

/// Prints a line to standard error, where a failure has nowhere left to be reported.
pub(crate) fn note(text: &str) {
    let _ = writeln!(io::stderr(), "{}", text.trim_end());
}
