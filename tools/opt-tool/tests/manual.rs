//! The listings and paths in the manual's pages on the compiler are true.
//!
//! A comment before each listing says where it comes from: `<!-- opt-tool ARGS -->` for IR, and
//! `<!-- PATH -->` for an excerpt of a source file.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// In a listing of IR, this ends a line that is cut short. Alone, it stands for any lines.
const ELLIPSIS: &str = "...";

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn read(path: &str) -> String {
    let text = fs::read_to_string(root().join(path));
    text.unwrap_or_else(|error| panic!("{path}: {error}")).replace('\r', "")
}

/// The origin and the text of each listing in a language.
fn listings<'a>(page: &'a str, language: &str) -> Vec<(&'a str, &'a str)> {
    let fence = format!("\n```{language}\n");
    let mut found = Vec::new();
    for (start, _) in page.match_indices(&fence) {
        let comment = page[..start].lines().last().unwrap();
        let origin = comment.strip_prefix("<!-- ").and_then(|rest| rest.strip_suffix(" -->"));
        let (text, _) = page[start + fence.len()..].split_once("\n```").unwrap();
        found.push((origin.unwrap_or_else(|| panic!("this has no origin:\n{text}")), text));
    }
    assert!(!found.is_empty(), "the page has no listing in {language}");
    found
}

/// Whether `lines` begin with what the listing shows. Indentation does not count.
fn begins_with(lines: &[&str], listing: &[&str]) -> bool {
    let Some((shown, rest)) = listing.split_first() else {
        return true;
    };
    if shown.trim() == ELLIPSIS {
        return contains(lines, rest);
    }
    let Some(line) = lines.first() else {
        return false;
    };
    let is_shown = match shown.trim().strip_suffix(ELLIPSIS) {
        Some(start) => line.trim().starts_with(start),
        None => line.trim() == shown.trim(),
    };
    is_shown && begins_with(&lines[1..], rest)
}

fn contains(lines: &[&str], listing: &[&str]) -> bool {
    (0..=lines.len()).any(|start| begins_with(&lines[start..], listing))
}

#[test]
fn the_architecture_shows_what_the_passes_print() {
    let page = read("docs/architecture.md");
    for (command, listing) in listings(&page, "mlir") {
        let output = Command::new(env!("CARGO_BIN_EXE_opt-tool"))
            .current_dir(root())
            .args(command.strip_prefix("opt-tool ").unwrap().split(' '))
            .arg("--hide-locations")
            .output()
            .unwrap();
        let printed = String::from_utf8(output.stdout).unwrap();
        let lines: Vec<_> = printed.lines().collect();
        let shown: Vec<_> = listing.lines().collect();
        assert!(contains(&lines, &shown), "{command} prints\n{printed}\nbut not\n{listing}");
    }
}

#[test]
fn the_steps_for_an_op_quote_the_source() {
    let page = read("docs/adding-an-op.md");
    for (path, listing) in listings(&page, "rust") {
        assert!(read(path).contains(listing), "{path} does not have\n{listing}");
    }
}

#[test]
fn every_path_that_the_pages_name_exists() {
    for page in ["architecture", "adding-an-op", "code-generation", "writing-a-pass"] {
        let text = read(&format!("docs/{page}.md"));
        // Every other piece lies between backticks.
        for quoted in text.split('`').skip(1).step_by(2) {
            let is_plain = !quoted.contains([' ', '\n', '*', '{']);
            if let Some((folder, _)) = quoted.split_once('/')
                && is_plain
                && root().join(folder).is_dir()
            {
                assert!(root().join(quoted).exists(), "{page}.md names {quoted}");
            }
        }
    }
}
