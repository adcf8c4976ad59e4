//! A request that asks too much costs only itself, and the server stops without dropping any.

use std::io::Write;
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::harness::{Reply, Server, input, wait_until};

const INFER: &str = "/v2/models/endless/infer";
/// Far more than the buffers of a connection hold.
const LARGE: usize = 32 << 20;

fn go(forever: bool) -> Value {
    json!({"inputs": [input("go", "BOOL", &[], json!(forever))]})
}

fn start(server: &Server, forever: bool) -> TcpStream {
    server.send("endless", "", go(forever).to_string().as_bytes())
}

#[track_caller]
fn assert_answered(stream: TcpStream) {
    assert_eq!(Reply::read(stream).json()["outputs"][0]["data"], json!([0]));
}

#[test]
fn a_full_queue_refuses_and_a_hang_up_frees_the_worker() {
    let server = Server::of("endless", &["--workers", "1", "--queue", "1", "--timeout", "1h"]);
    let running = start(&server, true);
    server.wait_for_metric("tenon_requests_running 1");
    let waiting = start(&server, false);
    server.wait_for_metric("tenon_requests_waiting 1");
    server.infer("endless", go(false)).assert_refused(429, "queue is full");
    Reply::read(server.send("endless", "", &vec![b' '; LARGE])).assert_refused(429, "queue is full");
    assert_eq!(server.get("/v2/health/live").status, 200);

    drop(running);
    assert_answered(waiting);
    server.wait_for_metric(r#"tenon_requests_total{code="499",model="endless"} 1"#);
    server.wait_for_metric("tenon_requests_running 0");
}

#[test]
fn a_request_that_waits_can_leave_or_run_out_of_time() {
    let server = Server::of("endless", &["--workers", "1", "--queue", "1", "--timeout", "1h"]);
    let _running = start(&server, true);
    server.wait_for_metric("tenon_requests_running 1");
    let waiting = start(&server, true);
    server.wait_for_metric("tenon_requests_waiting 1");
    drop(waiting);
    server.wait_for_metric("tenon_requests_waiting 0");

    let mut hurried = go(false);
    hurried["parameters"] = json!({"timeout": 1000});
    server.infer("endless", hurried).assert_refused(504, "deadline");
}

#[test]
fn the_timeout_bounds_the_run_and_the_upload_whatever_the_request_asks() {
    let server = Server::of("endless", &["--workers", "1", "--timeout", "2s"]);
    let stalled = server.begin("POST", INFER, "Content-Length: 10\r\n");
    let mut patient = go(true);
    patient["parameters"] = json!({"timeout": u64::MAX});
    server.infer("endless", patient).assert_refused(504, "deadline");
    Reply::read(stalled).assert_refused(408, "did not arrive");
    assert_answered(start(&server, false));
}

#[test]
fn a_body_over_the_limit_is_refused_however_it_comes() {
    let server = Server::of("endless", &["--body-limit", "1KiB"]);
    let padded = |length: usize| server.send("endless", "", format!("{:length$}", go(false).to_string()).as_bytes());
    assert_answered(padded(1024));
    Reply::read(padded(1025)).assert_refused(413, "limit of 1024 bytes");
    Reply::read(server.send("endless", "", &vec![b' '; LARGE])).assert_refused(413, "limit");
    Reply::read(server.begin("POST", INFER, "Content-Length: 999999999999\r\n")).assert_refused(413, "limit");

    let mut chunked = server.begin("POST", INFER, "Transfer-Encoding: chunked\r\n");
    chunked.write_all(format!("200\r\n{:512}\r\n", "").repeat(3).as_bytes()).unwrap();
    Reply::read(chunked).assert_refused(413, "limit");
}

#[test]
fn the_memory_limit_bounds_the_run_and_the_response() {
    let model = r#"func.func @main(%shape: tensor<1xi64>) -> tensor<?xi1> {
        %mask = "onnx.ConstantOfShape"(%shape) {value = dense<true> : tensor<1xi1>} : (tensor<1xi64>) -> tensor<?xi1>
        return %mask : tensor<?xi1>
    }"#;
    let server = Server::start(&[("fill/model.mlir", model)], &["--memory-limit", "100kB"]);
    let fill = |count: u64, binary: bool| {
        let inputs = [input("input0", "INT64", &[1], json!([count]))];
        server.infer("fill", json!({"inputs": inputs, "parameters": {"binary_data_output": binary}}))
    };
    fill(1 << 40, true).assert_refused(507, "in use, would pass the memory limit of 100000 bytes");
    fill(50_000, false).assert_refused(507, "the response would pass");
    assert_eq!(fill(50_000, true).binary, [1; 50_000]);
}

#[cfg(unix)]
#[test]
fn sigterm_finishes_what_has_begun_and_takes_nothing_new() {
    let mut server = Server::of("endless", &["--workers", "1", "--timeout", "1h"]);
    let _idle = TcpStream::connect(&server.address).unwrap();
    let running = start(&server, true);
    server.wait_for_metric("tenon_requests_running 1");
    let waiting = start(&server, false);
    server.wait_for_metric("tenon_requests_waiting 1");

    let signal = format!("kill -TERM {}", server.process.id());
    assert!(std::process::Command::new("sh").args(["-c", &signal]).status().unwrap().success());
    wait_until("the port to close", || TcpStream::connect(&server.address).is_err());
    assert_eq!(server.process.try_wait().unwrap(), None);
    drop(running);
    assert_answered(waiting);
    wait_until("the exit", || server.process.try_wait().unwrap().is_some());
    assert!(server.process.wait().unwrap().success());
}
