//! Keeps `docs/operators.md` equal to the lowering tables. With `TENON_BLESS=1` set, the test
//! rewrites the page.

use std::collections::BTreeMap;
use std::path::Path;

use tenon_ir::lower::Dialect;

const INTRODUCTION: &str = "\
# Operators

<!-- Generated from the lowering tables: TENON_BLESS=1 cargo test -p tenon-driver --test operators -->

A model with any other operator is refused, and `tenon inspect MODEL` lists all such operators at once.
";

const ONNX_NOTES: &str = "\
The numbers are the opsets from which a lowering holds, each until the next, and up to opset 29.
[ONNX](onnx.md) has the limits and the results of the standard's tests.
";

const MICROSOFT_NOTES: &str = "\
The operators of ONNX Runtime's own domain. [ONNX](onnx.md) says which of their forms are refused.
";

const ML_NOTES: &str = "\
The operators of classic machine learning. [Trees and pipelines](classic-models.md) says what they mean.
";

const TENSORFLOW_NOTES: &str = "\
These have a lowering. The ops that the importer itself resolves, such as placeholders and the control flow of
TensorFlow 1, are not listed.
";

/// A table with a row per initial letter.
fn section(title: &str, notes: &str, dialect: &Dialect) -> String {
    let mut versions = BTreeMap::<_, Vec<_>>::new();
    for lowering in dialect.lowerings() {
        let since = Some(lowering.first_version()).filter(|&version| version > 0);
        let name = lowering.name().split_once("::").map_or(lowering.name(), |(_, name)| name);
        if name.starts_with('_') {
            // Only an importer writes such an op.
            continue;
        }
        versions.entry(name).or_default().extend(since.map(|version| version.to_string()));
    }
    let mut rows = BTreeMap::<_, Vec<_>>::new();
    for (name, since) in &versions {
        let entry = if since.is_empty() {
            format!("`{name}`")
        } else {
            format!("`{name}` ({})", since.join(", "))
        };
        rows.entry(&name[..1]).or_default().push(entry);
    }
    let rows: String = rows
        .iter()
        .map(|(initial, entries)| format!("| {initial} | {} |\n", entries.join(", ")))
        .collect();
    format!("\n## {title}\n\n{notes}\n| | {} operators |\n| --- | --- |\n{rows}", versions.len())
}

#[test]
fn the_page_lists_every_lowering() {
    let onnx = section("ONNX", ONNX_NOTES, &tenon_onnx::DIALECT);
    let microsoft = section("com.microsoft", MICROSOFT_NOTES, &tenon_onnx::MICROSOFT_DIALECT);
    let ml = section("ai.onnx.ml", ML_NOTES, &tenon_onnx::ML_DIALECT);
    let page = format!(
        "{INTRODUCTION}{onnx}{ml}{microsoft}{}",
        section("TensorFlow", TENSORFLOW_NOTES, &tenon_tf::DIALECT)
    );
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/operators.md");
    if std::env::var_os("TENON_BLESS").is_some() {
        std::fs::write(&path, &page).unwrap();
    }
    let is_current = std::fs::read_to_string(&path).unwrap().lines().eq(page.lines());
    assert!(is_current, "docs/operators.md is out of date; run this test with TENON_BLESS=1");
}
