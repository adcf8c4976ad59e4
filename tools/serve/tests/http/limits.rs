//! A request that asks too much costs only itself, and the server stops without dropping any.

use std::io::Write;
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::harness::{FILL, Reply, Server, fill_request, input, testdata, wait_until};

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
    Reply::read(server.send("endless", "", &vec![b' '; LARGE]))
        .assert_refused(429, "queue is full");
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
    server.infer("endless", &hurried).assert_refused(504, "deadline");
    server
        .infer("endless", format!("{}{hurried}", " ".repeat(100_000)))
        .assert_refused(504, "deadline");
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
    let padded = |length: usize| {
        server.send("endless", "", format!("{:length$}", go(false).to_string()).as_bytes())
    };
    assert_answered(padded(1024));
    Reply::read(padded(1025)).assert_refused(413, "limit of 1024 bytes");
    Reply::read(server.send("endless", "", &vec![b' '; LARGE])).assert_refused(413, "limit");
    Reply::read(server.begin("POST", INFER, "Content-Length: 999999999999\r\n"))
        .assert_refused(413, "limit");

    let mut chunked = server.begin("POST", INFER, "Transfer-Encoding: chunked\r\n");
    chunked.write_all(format!("200\r\n{:512}\r\n", "").repeat(3).as_bytes()).unwrap();
    Reply::read(chunked).assert_refused(413, "limit");
}

#[test]
fn the_memory_limit_bounds_the_run_and_the_response() {
    let server = Server::start(&[("fill/model.mlir", FILL)], &["--memory-limit", "100kB"]);
    let fill = |count, binary| server.infer("fill", fill_request(count, binary));
    fill(1 << 40, true).assert_refused(507, "of the memory limit of 100000");
    // The text of 18,000 booleans would fit, but not beside the booleans themselves.
    fill(18_000, false).assert_refused(507, "the response would pass");
    assert_eq!(fill(16_000, false).json()["outputs"][0]["data"], json!(vec![true; 16_000]));
    assert_eq!(fill(80_000, true).binary, [1; 80_000]);
}

#[test]
fn the_memory_limit_bounds_the_body_and_what_it_decodes_to() {
    let server = Server::of("sum", &["--memory-limit", "100kB"]);
    let sum = |count: usize| {
        let x = input("x", "INT32", &[1, count], json!(vec![1; count]));
        server.infer("sum", json!({"inputs": [x, input("axes", "INT64", &[1], json!([1]))]}))
    };
    assert_eq!(sum(10_000).json()["outputs"][0]["data"], json!([10_000]));
    sum(20_000).assert_refused(507, "input \"x\": its data would pass the memory limit");
    sum(60_000).assert_refused(507, "the body would pass the memory limit");
}

#[test]
fn a_body_is_decoded_only_by_a_worker() {
    let server = Server::of("endless", &["--workers", "1", "--timeout", "1h"]);
    let running = start(&server, true);
    server.wait_for_metric("tenon_requests_running 1");
    let mut misfit =
        json!({"inputs": [input("go", "BOOL", &[], json!(7))], "parameters": {"timeout": 200_000}});
    server.infer("endless", &misfit).assert_refused(504, "deadline");
    drop(running);
    misfit["parameters"] = Value::Null;
    server.infer("endless", &misfit).assert_refused(400, "7 is no BOOL");
}

#[test]
fn with_little_memory_every_worker_runs_and_one_request_may_still_take_most() {
    let files = [("fill/model.mlir", FILL), ("endless/model.mlir", &testdata("endless"))];
    let server =
        Server::start(&files, &["--workers", "4", "--total-memory", "16MiB", "--timeout", "1h"]);
    let _running = [start(&server, true), start(&server, true), start(&server, true)];
    server.wait_for_metric("tenon_requests_running 3");
    assert_eq!(server.infer("fill", fill_request(7 << 20, true)).binary.len(), 7 << 20);
    server
        .infer("fill", fill_request(8 << 20, true))
        .assert_refused(507, "memory limit of 7864320");
    Reply::read(server.send("fill", "", &vec![b' '; 4 << 20]))
        .assert_refused(413, "limit of 3145728");
}

#[test]
fn an_error_is_short_whatever_it_echoes() {
    let server = Server::of("identity", &[]);
    let long = "\u{7f}é".repeat(20_000);
    let x = || input("x", "INT8", &[], json!(1));
    let table = [
        (json!({"inputs": [input(&long, "INT8", &[], json!(1))]}), "its inputs are"),
        (json!({"inputs": [input("x", &long, &[], json!(1))]}), "is not one of BOOL"),
        (json!({"inputs": [input("x", "INT8", &[1; 100_000], json!(1))]}), "limit of 64 items"),
        (json!({"inputs": [input("x", "INT8", &[1, 1], json!([[0], long]))]}), "expected 1 items"),
        (json!({"inputs": [x()], "outputs": [{"name": long}]}), "its outputs are"),
        (json!({"inputs": long}), "expected an array"),
        (json!({"inputs": [x()], "id": long.repeat(2)}), "a string is longer than the limit"),
        (
            json!({"inputs": [input("x", "INT8", &[2, 1], json!([[0], long]))]}),
            "a string, expected",
        ),
        (
            json!({"inputs": [input(&long.repeat(2), "INT8", &[1], json!([1]))]}),
            "a string is longer",
        ),
    ];
    for (request, cause) in table {
        let reply = server.infer("identity", request);
        reply.assert_refused(400, cause);
        assert!(reply.text.len() < 4096, "{cause}: {} bytes", reply.text.len());
    }
    assert!(server.get(&"/x".repeat(20_000)).text.len() < 4096);
}

#[cfg(target_os = "linux")]
#[test]
fn an_allocation_that_the_system_refuses_costs_only_its_request() {
    let root = crate::harness::folder(&[("fill/model.mlir", FILL)]);
    let mut command = crate::harness::command(root.path());
    // Otherwise glibc sets address space aside for each thread, and the limit below does not touch
    // that.
    let server = Server::spawn(
        command.args(["--workers", "1", "--threads", "1"]).env("MALLOC_ARENA_MAX", "1"),
    );
    assert_eq!(server.infer("fill", fill_request(1, true)).binary, [1]);
    let most = server.memory("VmSize") + (20 << 20);
    rlimit::prlimit(server.process.id() as _, rlimit::Resource::AS, Some((most, most)), None)
        .unwrap();

    Reply::read(server.send("fill", "", &vec![b' '; LARGE]))
        .assert_refused(507, "bytes for the body");
    let count = 3 << 20;
    let zeros = format!(
        r#"{{"name":"input0","datatype":"INT64","shape":[{count}],"data":[{}0]}}"#,
        "0,".repeat(count - 1)
    );
    server
        .infer("fill", format!(r#"{{"inputs":[{zeros}]}}"#))
        .assert_refused(507, "bytes for its data");
    server
        .infer("fill", fill_request(5 << 20, false))
        .assert_refused(507, "bytes for the response");
    assert_eq!(server.infer("fill", fill_request(1, true)).binary, [1]);
}

#[cfg(target_os = "linux")]
#[test]
fn the_memory_of_a_burst_of_bodies_is_given_back() {
    let server = Server::of("endless", &["--workers", "1", "--timeout", "1h"]);
    let before = server.memory("VmRSS");
    let json = json!({"inputs": []}).to_string();
    let header = format!("Inference-Header-Content-Length: {}\r\n", json.len());
    let mut open = Vec::new();
    // Once glibc has freed one large block, it takes the next ones from its heaps.
    for (count, size) in [(1, 24 << 20), (32, 6 << 20)] {
        let running = start(&server, true);
        server.wait_for_metric("tenon_requests_running 1");
        let body = [json.as_bytes(), &vec![0; size]].concat();
        let waiting: Vec<_> = (0..count).map(|_| server.send("endless", &header, &body)).collect();
        drop(running);
        for stream in waiting {
            Reply::read(stream.try_clone().unwrap()).assert_refused(400, "belong to no input");
            open.push(stream);
        }
    }
    wait_until("the memory to be given back", || server.memory("VmRSS") < before + (48 << 20));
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

    server.signal("TERM");
    wait_until("the port to close", || TcpStream::connect(&server.address).is_err());
    assert_eq!(server.process.try_wait().unwrap(), None);
    drop(running);
    assert_answered(waiting);
    wait_until("the exit", || server.process.try_wait().unwrap().is_some());
    assert!(server.process.wait().unwrap().success());
}
