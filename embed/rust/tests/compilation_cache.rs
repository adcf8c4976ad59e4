//! The compilation cache: that it is used, that it is never taken for another model's, and that
//! nothing which happens to it changes an answer.
#![cfg(unix)]

mod protobuf;

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use tenon::{ErrorKind, Model, Numerics, Options, Specialize, Tensor};

use protobuf::{field, number};

/// A matrix of this width is large enough to be an entry of its own.
const WIDTH: usize = 96;

/// A folder with a model that multiplies `x` by a matrix in a file of its own, and a cache.
struct Setup(TempDir);

impl Setup {
    fn new() -> Self {
        let setup = Self(tempfile::tempdir().unwrap());
        let location = [field(1, "location"), field(2, "weights")].concat();
        let length = [field(1, "length"), field(2, (WIDTH * WIDTH * 4).to_string())].concat();
        let tensor = [
            [number(1, WIDTH), number(1, WIDTH), number(2, 1), field(8, "w")].concat(),
            [field(13, location), field(13, length), number(14, 1)].concat(),
        ];
        let node = [field(1, "x"), field(1, "w"), field(2, "y"), field(4, "MatMul")].concat();
        let shape = [field(1, field(2, "rows")), field(1, number(1, WIDTH))].concat();
        let ty = field(2, field(1, [number(1, 1), field(2, shape)].concat()));
        let port = |name| [field(1, name), ty.clone()].concat();
        let graph =
            [field(1, node), field(5, tensor.concat()), field(11, port("x")), field(12, port("y"))];
        let model = [number(1, 10), field(7, graph.concat()), field(8, number(2, 21))].concat();
        fs::write(setup.model(), model).unwrap();
        setup.write_weights(2.0);
        setup
    }

    /// The identity matrix, times `scale`.
    fn write_weights(&self, scale: f32) {
        let element = |at: usize| if at / WIDTH == at % WIDTH { scale } else { 0.0 };
        let bytes: Vec<_> = (0..WIDTH * WIDTH).flat_map(|at| element(at).to_le_bytes()).collect();
        fs::write(self.0.path().join("weights"), bytes).unwrap();
    }

    fn model(&self) -> PathBuf {
        self.0.path().join("model.onnx")
    }

    fn cache(&self) -> PathBuf {
        self.0.path().join("cache")
    }

    fn options(&self) -> Options {
        Options::new().threads(1).specialize(Specialize::Eager).cache(self.cache())
    }

    fn load(&self) -> Model {
        self.options().load(self.model()).unwrap()
    }

    /// A file that is written again has another inode, as the old one exists until it is replaced.
    fn files(&self) -> BTreeMap<PathBuf, u64> {
        let files = fs::read_dir(self.cache()).unwrap().map(Result::unwrap);
        files.map(|file| (file.path(), file.metadata().unwrap().ino())).collect()
    }

    /// Asserts that `work` fills the cache, and the second time finds everything there.
    fn assert_reused(&self, work: impl Fn()) {
        work();
        let filled = self.files();
        assert!(filled.len() > 3, "{filled:?}");
        work();
        assert_eq!(self.files(), filled);
    }
}

/// What the model multiplies by.
fn scale(model: &Model, rows: usize) -> f32 {
    let x: Vec<_> = (0..rows * WIDTH).map(|at| at as f32).collect();
    let outputs = model.run([("x", Tensor::from_slice(&[rows, WIDTH], &x).unwrap())]).unwrap();
    let y: &[f32] = outputs.tensor("y").unwrap().as_slice().unwrap();
    assert!(x.iter().zip(y).all(|(x, product)| x * y[1] == *product));
    assert_eq!(model.specialization_fault(), None);
    y[1]
}

fn test_model(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../testdata").join(name)
}

#[test]
fn a_second_load_compiles_nothing_and_is_the_same_model() {
    let setup = Setup::new();
    let plain = Model::load(setup.model()).unwrap();
    setup.assert_reused(|| {
        let model = setup.load();
        assert_eq!(scale(&model, 3), 2.0);
        assert_eq!(model.outputs()[0].to_string(), plain.outputs()[0].to_string());
        assert_eq!(model.to_text(), plain.to_text());
        assert_eq!(model.cache_fault(), None);
    });
}

#[test]
fn a_new_shape_adds_its_code_and_no_weights() {
    let setup = Setup::new();
    scale(&setup.load(), 3);
    let before = setup.files();
    assert_eq!(scale(&setup.load(), 5), 2.0);
    assert_eq!(setup.files().len(), before.len() + 1);
}

#[test]
fn a_model_is_known_by_its_contents_and_options() {
    let setup = Setup::new();
    assert_eq!(scale(&setup.load(), 3), 2.0);
    let weights = setup.0.path().join("weights");
    let modified = weights.metadata().unwrap().modified().unwrap();
    setup.write_weights(3.0);
    fs::File::open(&weights).unwrap().set_modified(modified).unwrap();
    assert_eq!(scale(&setup.load(), 3), 3.0);

    let both = setup.files();
    setup.write_weights(2.0);
    let copy = setup.0.path().join("copy.onnx");
    fs::copy(setup.model(), &copy).unwrap();
    assert_eq!(scale(&setup.options().load(&copy).unwrap(), 3), 2.0);
    assert_eq!(setup.files(), both);

    let strict = setup.options().numerics(Numerics::Strict).load(&copy).unwrap();
    assert!(strict.to_text().unwrap().contains("strict"));
    assert_eq!(setup.options().fetch(["w"]).load(&copy).unwrap().outputs()[0].name(), "w");
    fs::remove_file(weights).unwrap();
    assert_eq!(setup.options().load(&copy).unwrap_err().kind(), ErrorKind::Model);
}

#[test]
fn damage_to_any_file_is_mended() {
    let setup = Setup::new();
    scale(&setup.load(), 3);
    let originals: Vec<_> =
        setup.files().into_keys().map(|path| (fs::read(&path).unwrap(), path)).collect();
    for (bytes, path) in &originals {
        let mut damaged = vec![None, Some(Vec::new()), Some(bytes[..bytes.len() / 2].to_vec())];
        for position in [0, bytes.len() / 2, bytes.len() - 1] {
            let mut flipped = bytes.clone();
            flipped[position] ^= 0x40;
            damaged.push(Some(flipped));
        }
        for contents in damaged {
            match contents {
                Some(contents) => fs::write(path, contents).unwrap(),
                None => fs::remove_file(path).unwrap(),
            }
            setup.assert_reused(|| assert_eq!(scale(&setup.load(), 3), 2.0, "{path:?}"));
            for (bytes, path) in &originals {
                fs::write(path, bytes).unwrap();
            }
        }
    }
}

#[test]
fn a_loaded_model_outlives_its_files_and_the_cache() {
    let setup = Setup::new();
    setup.load();
    let model = setup.load();
    drop(setup);
    assert_eq!(scale(&model, 7), 2.0);
    assert!(model.to_text().unwrap().contains("onnx.MatMul"));
}

#[test]
fn threads_may_fill_one_cache_together() {
    let setup = Setup::new();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| assert_eq!(scale(&setup.load(), 3), 2.0));
        }
    });
    let filled = setup.files();
    assert_eq!(scale(&setup.load(), 3), 2.0);
    assert_eq!(setup.files(), filled);
}

#[test]
fn a_cache_that_cannot_be_made_costs_only_time() {
    let setup = Setup::new();
    let model = setup.options().cache(setup.model().join("cache")).load(setup.model()).unwrap();
    assert_eq!(scale(&model, 3), 2.0);
    assert!(model.cache_fault().unwrap().contains("cannot be written"));
}

#[test]
fn what_others_can_write_is_not_trusted() {
    let setup = Setup::new();
    setup.load();
    assert_eq!(setup.cache().metadata().unwrap().mode() & 0o777, 0o700);

    let before = setup.files();
    let entries = before.iter().filter(|(path, _)| path.extension().unwrap() == "tenon");
    for (path, _) in entries.clone() {
        fs::set_permissions(path, Permissions::from_mode(0o666)).unwrap();
    }
    setup.load();
    for (path, _) in entries {
        assert_eq!(path.metadata().unwrap().mode() & 0o022, 0, "{path:?} is not replaced");
    }

    for mode in [0o775, 0o757, 0o1777] {
        fs::set_permissions(setup.cache(), Permissions::from_mode(mode)).unwrap();
        let error = setup.options().load(setup.model()).unwrap_err();
        assert!(error.to_string().contains("writable by other users"), "{error}");
    }
}

#[test]
fn sessions_and_strings_come_from_the_cache_too() {
    let setup = Setup::new();
    setup.assert_reused(|| {
        let decoder = setup.options().load(test_model("decoder.mlir")).unwrap();
        let session = decoder.session(&[("past", "present")], &[]).unwrap();
        for _ in 0..3 {
            session
                .run([("x", Tensor::from_slice(&[1, 2, 1, 32], &[0.5f32; 64]).unwrap())])
                .unwrap();
        }
        assert_eq!(session.state().unwrap().tensor("past").unwrap().shape(), [1, 2, 3, 32]);
    });

    let text = r#"func.func @main(%i: tensor<1xi64>) -> tensor<!core.string> {
        %words = core.constant dense<["no", "yes"]> : tensor<2x!core.string>
        %word = "tf.GatherNd"(%words, %i) : (tensor<2x!core.string>, tensor<1xi64>) -> tensor<!core.string>
        return %word : tensor<!core.string>
    }"#;
    setup.assert_reused(|| {
        let model = setup.options().load_bytes(text).unwrap();
        let outputs = model.run([("input0", Tensor::from_slice(&[1], &[1i64]).unwrap())]).unwrap();
        let strings = outputs.tensor("output0").unwrap().strings().unwrap();
        assert_eq!(Vec::from_iter(strings), [b"yes"]);
    });
}
