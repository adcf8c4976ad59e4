//! What each fuzz target does with its bytes. An error is a refusal, which is fine; a panic is a
//! fault.
//!
//! The frontends are called directly, since the driver would turn a panic into an error.

pub mod mutate;
mod strings;

use std::error::Error;
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use bytes::Bytes;
use tempfile::TempDir;
use tenon_ir::lower::Dialect;
use tenon_ir::{Module, text, verify};
use tenon_model_files::{Folder, ModelFile, Reading};
use tenon_passes::{PassManager, Pipeline, Registry};
use tenon_tf::{Checkpoint, Selection};

pub use strings::{example, regex, vocabulary};

pub type Outcome = Result<(), Box<dyn Error>>;

/// The cases that are SavedModels: one binary, one text.
const SAVED: [&str; 2] = ["saved_objects", "saved_session"];

/// A copy of each SavedModel's checkpoint, for the readers that take a path.
static SCRATCH: LazyLock<TempDir> = LazyLock::new(|| {
    let scratch = TempDir::new().unwrap();
    for case in SAVED {
        let cases = Path::new(env!("CARGO_MANIFEST_DIR")).join("../frontends/tf/tests/cases");
        let copy = scratch.path().join(case).join("variables");
        fs::create_dir_all(&copy).unwrap();
        for file in
            fs::read_dir(cases.join(case).join("model/variables")).unwrap().map(Result::unwrap)
        {
            fs::copy(file.path(), copy.join(file.file_name())).unwrap();
        }
    }
    scratch
});

pub fn ir_text(data: &[u8]) -> Outcome {
    let source = str::from_utf8(data)?;
    let module =
        text::parse("fuzz.mlir", source).and_then(|module| verify(&module).map(|()| module));
    lower(module.map_err(|error| text::report(&error, "fuzz.mlir", source))?)
}

pub fn onnx(data: &[u8]) -> Outcome {
    lower(tenon_onnx::import(Bytes::copy_from_slice(data), &Folder::none(), &[], &[])?)
}

pub fn vhlo(data: &[u8]) -> Outcome {
    let module = tenon_stablehlo::import(&Bytes::copy_from_slice(data))?;
    verify(&module)?;
    lower(module)
}

/// A GraphDef or the graph file of a SavedModel, binary or text.
pub fn graph_def(data: &[u8]) -> Outcome {
    let (case, name) = match data {
        [0x08, ..] => (SAVED[0], "saved_model.pb"),
        [b's', ..] => (SAVED[1], "saved_model.pbtxt"),
        [b'a'..=b'z', ..] => (SAVED[1], "model.pbtxt"),
        _ => (SAVED[0], "model.pb"),
    };
    let path = SCRATCH.path().join(case).join(name);
    fs::write(&path, data).unwrap();
    lower(tenon_tf::import(&ModelFile::open(&path, Reading::Copied)?, &Selection::default())?)
}

/// A line with a key, a line with a slice, and an index to the data files of either case.
pub fn checkpoint(data: &[u8]) -> Outcome {
    let [key, slice, index] = data.splitn(3, |&byte| byte == b'\n').collect::<Vec<_>>()[..] else {
        return Err("no index".into());
    };
    let key = str::from_utf8(key)?;
    let slice = str::from_utf8(slice)?;
    let read = |case| -> Outcome {
        let folder = SCRATCH.path().join(case);
        fs::write(folder.join("variables/variables.index"), index).unwrap();
        // A checkpoint is reached through the model beside it, whose graph is not read here.
        fs::write(folder.join("saved_model.pb"), "unread").unwrap();
        let model = ModelFile::open(&folder, Reading::Copied)?;
        Ok(Checkpoint::open(&model.folder)?.read(key, slice).map(drop)?)
    };
    read(SAVED[0]).or_else(|_| read(SAVED[1]))
}

/// What a reader accepts must verify, survive IR text, and lower to valid `core` or be refused.
fn lower(mut module: Module) -> Outcome {
    verify(&module).expect("what was read is valid");
    let printed = module.to_string();
    assert_eq!(
        text::parse("printed.mlir", &printed).expect("printed text parses").to_string(),
        printed
    );
    if let Some(unsupported) = tenon_tf::unsupported(&module).pop() {
        return Err(unsupported.into());
    }
    let mut registry = Registry::standard();
    for dialect in [
        &tenon_onnx::DIALECT,
        &tenon_onnx::MICROSOFT_DIALECT,
        &tenon_onnx::ML_DIALECT,
        &tenon_stablehlo::DIALECT,
        &tenon_tf::DIALECT,
    ] {
        registry.add_dialect(Dialect::clone(dialect));
    }
    let legalize = Pipeline::parse("legalize", &registry)?;
    PassManager::default().verify_each(false).run(&legalize, &mut module)?;
    verify(&module).expect("what was lowered is valid");
    Ok(())
}
