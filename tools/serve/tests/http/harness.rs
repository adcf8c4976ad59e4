//! Starts the server, and speaks just enough HTTP to send half a request or to hang up.

use std::fs;
use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;

/// Only turns a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(120);

/// A model that returns as many booleans as it is asked for.
pub const FILL: &str = r#"func.func @main(%shape: tensor<1xi64>) -> tensor<?xi1> {
    %mask = "onnx.ConstantOfShape"(%shape) {value = dense<true> : tensor<1xi1>} : (tensor<1xi64>) -> tensor<?xi1>
    return %mask : tensor<?xi1>
}"#;

pub struct Server {
    pub process: Child,
    pub address: String,
    /// What it has logged since it began to listen.
    log: Arc<Mutex<Vec<String>>>,
}

pub struct Reply {
    pub status: u16,
    pub head: String,
    pub text: String,
    pub binary: Vec<u8>,
}

pub fn testdata(name: &str) -> String {
    fs::read_to_string(format!("{}/../../embed/testdata/{name}.mlir", env!("CARGO_MANIFEST_DIR")))
        .unwrap()
}

/// A model without inputs that answers with `number`.
pub fn constant(number: u32) -> String {
    format!(
        "func.func @main() -> tensor<i32> {{
           %n = core.constant {{value = dense<{number}> : tensor<i32>}} : tensor<i32>
           return %n : tensor<i32>
         }}"
    )
}

pub fn folder(files: &[(&str, &str)]) -> TempDir {
    let root = TempDir::new().unwrap();
    for (path, text) in files {
        write(&root, path, text);
    }
    root
}

pub fn write(root: &TempDir, path: &str, contents: impl AsRef<[u8]>) {
    let path = root.path().join(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, contents).unwrap();
}

pub fn command(root: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tenon-serve"));
    command.arg(root).args(["--port", "0"]).stderr(Stdio::piped());
    command
}

pub fn input(name: &str, datatype: &str, shape: &[usize], data: Value) -> Value {
    json!({"name": name, "datatype": datatype, "shape": shape, "data": data})
}

pub fn fill_request(count: u64, binary: bool) -> Value {
    json!({"inputs": [input("input0", "INT64", &[1], json!([count]))], "parameters": {"binary_data_output": binary}})
}

/// Whether the server closes or resets the connection without sending more.
pub fn is_closed(stream: &mut TcpStream) -> bool {
    match stream.read(&mut [0]) {
        Ok(count) => count == 0,
        Err(error) => error.kind() == ErrorKind::ConnectionReset,
    }
}

#[track_caller]
pub fn assert_does_not_start(root: &Path, cause: &str) {
    assert_fails(&mut command(root), cause);
}

#[track_caller]
pub fn assert_fails(command: &mut Command, cause: &str) {
    let mut server = Server::unstarted(command);
    let mut log = String::new();
    for line in BufReader::new(server.process.stderr.take().unwrap()).lines() {
        log += &line.unwrap();
        assert!(!log.contains("listening on"), "the server starts despite {cause:?}");
    }
    assert!(
        server.process.wait().unwrap().code() == Some(1) && log.contains(cause),
        "{log:?} lacks {cause:?}"
    );
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < PATIENCE, "waited in vain for {what}");
        sleep(Duration::from_millis(10));
    }
}

impl Server {
    /// Serves one model of `embed/testdata` under its own name.
    pub fn of(name: &str, flags: &[&str]) -> Self {
        Self::start(&[(&format!("{name}/model.mlir"), &testdata(name))], flags)
    }

    pub fn start(files: &[(&str, &str)], flags: &[&str]) -> Self {
        Self::spawn(command(folder(files).path()).args(flags))
    }

    pub fn spawn(command: &mut Command) -> Self {
        let mut server = Self::unstarted(command);
        let stderr = BufReader::new(server.process.stderr.take().unwrap());
        let mut lines = stderr.lines().map_while(Result::ok).inspect(|line| println!("{line}"));
        server.address =
            lines.find_map(|line| address_in(&line, "http")).expect("the server starts");
        assert!(server.address.starts_with("127.0.0.1:"));
        let log = server.log.clone();
        thread::spawn(move || lines.for_each(|line| log.lock().unwrap().push(line)));
        server
    }

    fn unstarted(command: &mut Command) -> Self {
        Self { process: command.spawn().unwrap(), address: String::new(), log: Arc::default() }
    }

    pub fn grpc_address(&self) -> String {
        address_in(&self.wait_for_log("listening on grpc"), "grpc").unwrap()
    }

    /// The lines of the log that hold `text`.
    pub fn logged(&self, text: &str) -> Vec<String> {
        self.log.lock().unwrap().iter().filter(|line| line.contains(text)).cloned().collect()
    }

    #[track_caller]
    pub fn wait_for_log(&self, text: &str) -> String {
        wait_until(text, || !self.logged(text).is_empty());
        self.logged(text).remove(0)
    }

    pub fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.process.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    /// Sends SIGHUP, and waits until the server has done all that it leads to.
    pub fn rescan(&self) {
        let before = self.logged("rescanned").len();
        self.signal("HUP");
        wait_until("the rescan", || self.logged("rescanned").len() > before);
    }

    pub fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream
    }

    /// A line of the process's status, such as `VmSize`, in bytes.
    #[cfg(target_os = "linux")]
    pub fn memory(&self, name: &str) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.process.id())).unwrap();
        let line = status.lines().find(|line| line.starts_with(name)).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap() << 10
    }

    /// Sends the head of a request, whose `headers` each end in CRLF.
    pub fn begin(&self, method: &str, path: &str, headers: &str) -> TcpStream {
        let mut stream = self.connect();
        stream
            .write_all(
                format!("{method} {path} HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n").as_bytes(),
            )
            .unwrap();
        stream
    }

    pub fn get(&self, path: &str) -> Reply {
        Reply::read(self.begin("GET", path, ""))
    }

    pub fn send_to(&self, path: &str, headers: &str, body: &[u8]) -> TcpStream {
        let headers = format!("{headers}Content-Length: {}\r\n", body.len());
        let mut stream = self.begin("POST", path, &headers);
        stream.write_all(body).unwrap();
        stream
    }

    pub fn post(&self, path: &str, body: impl ToString) -> Reply {
        Reply::read(self.send_to(path, "", body.to_string().as_bytes()))
    }

    pub fn send(&self, model: &str, headers: &str, body: &[u8]) -> TcpStream {
        self.send_to(&format!("/v2/models/{model}/infer"), headers, body)
    }

    /// What a [`constant`] model answers.
    #[track_caller]
    pub fn number(&self, model: &str) -> Value {
        self.infer(model, json!({"inputs": []})).data()[0].take()
    }

    pub fn infer(&self, model: &str, request: impl ToString) -> Reply {
        Reply::read(self.send(model, "", request.to_string().as_bytes()))
    }

    pub fn infer_binary(&self, model: &str, request: impl ToString, binary: &[u8]) -> Reply {
        let json = request.to_string();
        let header = format!("Inference-Header-Content-Length: {}\r\n", json.len());
        Reply::read(self.send(model, &header, &[json.as_bytes(), binary].concat()))
    }

    #[track_caller]
    pub fn wait_for_metric(&self, line: &str) {
        wait_until(line, || self.get("/metrics").text.lines().any(|other| other == line));
    }
}

fn address_in(line: &str, scheme: &str) -> Option<String> {
    let (_, rest) = line.split_once(&format!("listening on {scheme}://"))?;
    rest.split('"').next().map(str::to_owned)
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

impl Reply {
    pub fn read(stream: TcpStream) -> Self {
        let mut reader = BufReader::new(stream);
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            assert!(reader.read_line(&mut head).unwrap() > 0, "the server hung up after {head:?}");
        }
        let number = |name: &str| {
            head.lines().find_map(|line| line.strip_prefix(name)?.parse::<usize>().ok())
        };
        let mut body = vec![0; number("content-length: ").unwrap()];
        reader.read_exact(&mut body).unwrap();
        let binary =
            body.split_off(number("inference-header-content-length: ").unwrap_or(body.len()));
        Self {
            status: head[9..12].parse().unwrap(),
            text: String::from_utf8(body).unwrap(),
            binary,
            head,
        }
    }

    /// The JSON of a success.
    #[track_caller]
    pub fn json(&self) -> Value {
        assert_eq!(self.status, 200, "{}", self.text);
        serde_json::from_str(&self.text).unwrap()
    }

    /// The elements of the first output.
    #[track_caller]
    pub fn data(&self) -> Value {
        self.json()["outputs"][0]["data"].take()
    }

    #[track_caller]
    pub fn assert_refused(&self, status: u16, cause: &str) {
        let body: Value = serde_json::from_str(&self.text).unwrap();
        let names_cause = body["error"].as_str().is_some_and(|error| error.contains(cause));
        assert!(
            self.status == status && names_cause,
            "{} {body} is not {status} with {cause:?}",
            self.status
        );
    }
}
