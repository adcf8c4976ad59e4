//! Input and output. `-` is the standard stream, and a file is written whole or not at all.

use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;

use tenon_ir::text;

use crate::failure::Failure;

pub(crate) fn is_standard(path: &Path) -> bool {
    path == "-"
}

/// The name that locations give the input, and its text.
pub(crate) fn read(path: &Path) -> Result<(String, String), Failure> {
    let name = if is_standard(path) { "<stdin>".to_owned() } else { path.display().to_string() };
    let refusal = |cause| Failure::Refused(format!("{name}: error: cannot read IR text: {cause}"));
    let bytes = read_bytes(path).map_err(|error| refusal(error.to_string()))?;
    let text = text::decode(&bytes)
        .map_err(|cause| refusal(cause + " (`tenon import` turns a model into text)"))?;
    Ok((name, text.into()))
}

fn read_bytes(path: &Path) -> io::Result<Vec<u8>> {
    if !is_standard(path) {
        return std::fs::read(path);
    }
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub(crate) fn write(path: &Path, text: &str) -> Result<(), Failure> {
    let written = if is_standard(path) {
        io::stdout().write_all(text.as_bytes())
    } else {
        tenon_cases::output_file::write(path, |file| file.write_all(text.as_bytes()))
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
