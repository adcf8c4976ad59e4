//! A program on the `ort` crate that knows nothing of Tenon: `client FOLDER`.
//!
//! It runs the models that `tests/models.py` writes, on the library that `ORT_DYLIB_PATH` names,
//! and prints all that it learns. `check.sh` expects the same text from Tenon and from ONNX Runtime.

use std::path::PathBuf;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;
use std::{env, fs, thread};

use ort::environment::Environment;
use ort::memory::{Allocator, MemoryInfo};
use ort::session::builder::GraphOptimizationLevel;
use ort::session::{OutputSelector, RunOptions, Session};
use ort::value::{DynMapValueType, DynTensorValueType, DynValue, Map, Sequence, Tensor, TensorRef};
use ort::{Result, inputs};

struct Client {
    environment: Environment,
    folder: PathBuf,
}

fn main() -> Result<()> {
    let folder = env::args_os().nth(1).expect("usage: client FOLDER").into();
    let client = Client { environment: ort::init().with_telemetry(false).build()?, folder };
    client.tensors()?;
    client.bindings()?;
    client.strings()?;
    client.sequences()?;
    client.maps()?;
    client.termination()?;
    client.errors()
}

fn show(name: &str, value: &DynValue) -> Result<()> {
    println!("{name} = {:?}", value.try_extract_tensor::<f32>()?);
    Ok(())
}

fn show_error<T>(what: &str, outcome: Result<T>) {
    println!("{what}: {:?}", outcome.err().map(|error| error.code()));
}

fn x() -> Result<Tensor<f32>> {
    Tensor::from_array(([2, 2], vec![1.0, 2.0, 3.0, 4.0]))
}

fn wait_for<T>(future: impl Future<Output = T>) -> T {
    let mut future = pin!(future);
    loop {
        match future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(result) => return result,
            Poll::Pending => thread::sleep(Duration::from_millis(1)),
        }
    }
}

impl Client {
    /// Loads a model, and prints its interface.
    fn load(&self, name: &str) -> Result<Session> {
        let session = Session::builder(&self.environment)?
            .with_optimization_level(GraphOptimizationLevel::Level3)?
            .with_intra_threads(2)?
            .commit_from_file(self.folder.join(name).with_extension("onnx"))?;
        println!("\n{name}");
        for port in session.inputs().iter().chain(session.outputs()) {
            println!("{}: {:?}", port.name(), port.dtype());
        }
        for port in session.overridable_initializers() {
            println!("default of {}: {:?}", port.name(), port.dtype());
        }
        Ok(session)
    }

    fn tensors(&self) -> Result<()> {
        let mut session = self.load("add")?;
        let metadata = session.metadata()?;
        println!("{:?}", [metadata.name(), metadata.producer(), metadata.description()]);
        println!("{:?} {:?}", metadata.version(), metadata.custom_keys()?);
        println!("{:?}", [metadata.custom("labels"), metadata.custom("absent")]);
        drop(metadata);

        let rows = [1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0];
        let mut outputs = session.run(inputs![TensorRef::from_array_view(([3, 2], &rows[..]))?])?;
        // Writing to one output must not change another.
        outputs["y"].try_extract_tensor_mut::<f32>()?.1[0] = 0.0;
        show("y", &outputs["y"])?;
        show("same", &outputs["same"])?;
        drop(outputs);

        let mut w = Tensor::<f32>::new(&Allocator::default(), [2usize])?;
        w[[0]] = 10.0;
        w[[1]] = 20.0;
        let target = Tensor::<f32>::new(session.allocator(), [2usize, 2])?;
        let selector = OutputSelector::no_default().with("y").preallocate("y", target);
        let options = RunOptions::new()?.with_tag("tagged")?.with_outputs(selector);
        let outputs = session.run_with_options(inputs!["x" => x()?, "w" => w], &options)?;
        show(options.tag()?, &outputs["y"])?;
        drop(outputs);

        let options = RunOptions::new()?;
        show("later", &wait_for(session.run_async(inputs![x()?], &options)?)?["y"])?;
        let empty = Tensor::<f32>::new(&Allocator::default(), [0usize, 2])?;
        show("empty", &session.run(inputs![empty])?["y"])
    }

    fn bindings(&self) -> Result<()> {
        let bytes = fs::read(self.folder.join("add.onnx")).expect("the model has been written");
        let mut session = Session::builder(&self.environment)?
            .with_dimension_override("N", 2)?
            .commit_from_memory(&bytes)?;
        println!("\nbound {:?}", session.inputs()[0].dtype());
        let mut input = x()?;
        let mut binding = session.create_binding()?;
        binding.bind_input("x", &input)?;
        binding.bind_output("y", Tensor::<f32>::new(session.allocator(), [2usize, 2])?)?;
        binding.bind_output_to_device("same", &MemoryInfo::default())?;
        for _ in 0..2 {
            input[[1, 1]] += 100.0;
            let outputs = session.run_binding(&binding)?;
            show("y", &outputs["y"])?;
            show("same", &outputs["same"])?;
        }
        Ok(())
    }

    fn strings(&self) -> Result<()> {
        let mut session = self.load("words")?;
        let words = Tensor::from_string_array(([3], &["ein", "", "größer"][..]))?;
        let at = Tensor::from_array(([4], vec![2i64, 1, 0, 2]))?;
        println!("{:?}", session.run(inputs![words, at])?["y"].try_extract_strings()?);
        Ok(())
    }

    fn sequences(&self) -> Result<()> {
        let mut session = self.load("lists")?;
        // In the library's memory: the crate would free a `Vec` that a sequence still uses.
        let vector = |length: usize| -> Result<_> {
            let mut vector = Tensor::<f32>::new(&Allocator::default(), [length])?;
            vector.extract_tensor_mut().1.fill(0.5);
            Ok(vector)
        };
        let items = Sequence::new([vector(1)?, vector(3)?, vector(2)?])?;
        let outputs = session.run(inputs![items, vector(1)?])?;
        for item in outputs["fewer"].try_extract_sequence::<DynTensorValueType>()? {
            show("item", &item.into_dyn())?;
        }
        println!("{}", outputs["has_more"].try_extract_scalar::<bool>()?);
        Ok(())
    }

    fn maps(&self) -> Result<()> {
        let mut session = self.load("maps")?;
        let features = Map::<String, f32>::new([("b".to_owned(), 0.25), ("a".to_owned(), 0.75)])?;
        let outputs = session.run(inputs![features])?;
        for map in outputs["by_name"].try_extract_sequence::<DynMapValueType>()? {
            println!("{:?}", map.try_extract_key_values::<String, f32>()?);
        }
        for map in outputs["by_number"].try_extract_sequence::<DynMapValueType>()? {
            println!("{:?}", map.try_extract_key_values::<i64, f32>()?);
        }
        Ok(())
    }

    fn termination(&self) -> Result<()> {
        let mut session = self.load("steps")?;
        let options = Arc::new(RunOptions::new()?);
        let mut run = |steps: i64| -> Result<f32> {
            let steps = Tensor::from_array(((), vec![steps]))?;
            let start = Tensor::from_array(((), vec![1.0f32]))?;
            session.run_with_options(inputs![steps, start], &*options)?["y"].try_extract_scalar()
        };
        let shared = options.clone();
        let stopper = thread::spawn(move || {
            thread::sleep(Duration::from_millis(50));
            shared.terminate()
        });
        show_error("terminated", run(i64::MAX));
        stopper.join().expect("it does not panic")?;
        let mut add = self.load("add")?;
        show_error("still terminated", add.run_with_options(inputs![x()?], &*options));
        options.unterminate()?;
        println!("{}", run(0)?);
        Ok(())
    }

    fn errors(&self) -> Result<()> {
        let mut builder = Session::builder(&self.environment)?;
        show_error("no model", builder.commit_from_memory(b"<html>Not found</html>"));
        let mut session = self.load("add")?;
        show_error("wrong name", session.run(inputs!["other" => x()?]));
        show_error("wrong type", session.run(inputs![Tensor::from_array(([1, 2], vec![1, 2]))?]));
        show_error("wrong shape", session.run(inputs![Tensor::from_array(([1], vec![1.0f32]))?]));
        show("y", &session.run(inputs![x()?])?["y"])
    }
}
