//! Clients that stall, idle or do not read lose their connections, and hold up nobody else.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};

use serde_json::json;

use crate::harness::{
    FILL, Reply, Server, fill_request, folder, input, is_closed, testdata, wait_until,
};

/// Far more than the buffers of a connection hold.
const LARGE: usize = 24 << 20;

#[track_caller]
fn assert_serves(server: &Server) {
    let reply = server.infer("identity", json!({"inputs": [input("x", "INT8", &[], json!(7))]}));
    assert_eq!(reply.json()["outputs"][0]["data"], json!([7]));
}

#[test]
fn a_head_that_stalls_or_trickles_is_closed_at_the_timeout() {
    let server = Server::of("identity", &["--timeout", "200ms", "--idle-timeout", "1h"]);
    let mut stalled = server.connect();
    stalled.write_all(b"POST /v2/models/identity/infer HTTP/1.1\r\nContent-Le").unwrap();
    assert!(is_closed(&mut stalled));

    let mut trickling = server.connect();
    trickling.write_all(b"GET /v2 HTTP/1.1\r\nX: ").unwrap();
    wait_until("the connection to close", || trickling.write_all(b"x").is_err());
}

#[test]
fn a_head_of_unbounded_size_is_refused() {
    let server = Server::of("identity", &[]);
    let mut stream = server.connect();
    // The server may close before it has read everything.
    _ = stream
        .write_all(format!("GET /v2 HTTP/1.1\r\nX: {}\r\n\r\n", "x".repeat(200_000)).as_bytes());
    let mut answer = Vec::new();
    _ = stream.read_to_end(&mut answer);
    assert!(
        answer.is_empty() || answer.starts_with(b"HTTP/1.1 431"),
        "{}",
        String::from_utf8_lossy(&answer)
    );
    assert_serves(&server);
}

#[test]
fn an_idle_connection_is_closed_before_and_after_a_request() {
    let server = Server::of("identity", &["--timeout", "1h", "--idle-timeout", "1s"]);
    let mut unused = server.connect();
    let mut used = server.begin("GET", "/v2/health/live", "");
    assert_eq!(Reply::read(used.try_clone().unwrap()).status, 200);
    assert!(is_closed(&mut unused) && is_closed(&mut used));
}

#[test]
fn each_request_on_a_connection_has_a_clock_of_its_own() {
    let server = Server::of("endless", &["--timeout", "2s", "--idle-timeout", "1h"]);
    let body = |forever| json!({"inputs": [input("go", "BOOL", &[], json!(forever))]}).to_string();
    let request = |model: &str, body: &str| {
        format!(
            "POST /v2/models/{model}/infer HTTP/1.1\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        )
    };
    let stream = server.connect();
    let ask = |request: String| {
        (&stream).write_all(request.as_bytes()).unwrap();
        Reply::read(stream.try_clone().unwrap()).status
    };
    assert_eq!(ask(request("endless", &body(true))), 504);
    assert_eq!(ask(request("endless", &body(false))), 200);

    // The rest of this body is read after its refusal has been sent. Another request then lets a
    // timeout pass.
    assert_eq!(ask(request("absent", &" ".repeat(LARGE))), 404);
    server.infer("endless", body(true)).assert_refused(504, "deadline");
    assert_eq!(ask(request("endless", &body(false))), 200);
}

#[test]
fn idle_and_stalled_connections_make_room_for_a_real_client() {
    let server = Server::of("identity", &["--connections", "4", "--timeout", "1h"]);
    let mut idle: Vec<_> = (0..12).map(|_| server.connect()).collect();
    assert_serves(&server);
    assert!(is_closed(&mut idle[0]));

    let stall = |_| server.begin("POST", "/v2/models/identity/infer", "Content-Length: 10\r\n");
    let _stalled: Vec<_> = (0..6).map(stall).collect();
    assert_serves(&server);
}

#[test]
fn a_connection_that_waits_for_the_server_is_never_evicted() {
    let server = Server::of("endless", &["--connections", "2", "--timeout", "3s"]);
    let running = server.send(
        "endless",
        "",
        br#"{"inputs":[{"name":"go","datatype":"BOOL","shape":[],"data":true}]}"#,
    );
    server.wait_for_metric("tenon_requests_running 1");
    let _idle: Vec<_> = (0..20).map(|_| server.connect()).collect();
    Reply::read(running).assert_refused(504, "deadline");
}

#[cfg(unix)]
#[test]
fn connections_stay_within_the_limit_on_open_files() {
    let root = folder(&[("identity/model.mlir", &testdata("identity"))]);
    let mut command = Command::new("sh");
    command.args([
        "-c",
        r#"ulimit -n 32 && exec "$0" "$1" --port 0 --timeout 1h"#,
        env!("CARGO_BIN_EXE_tenon-serve"),
    ]);
    let server = Server::spawn(command.arg(root.path()).stderr(Stdio::piped()));
    let _idle: Vec<_> = (0..48).map(|_| server.connect()).collect();
    assert_serves(&server);
}

#[test]
fn stalled_bodies_take_no_place_and_give_up_their_memory() {
    let server = Server::of(
        "identity",
        &["--workers", "1", "--queue", "0", "--body-limit", "4KiB", "--timeout", "1h"],
    );
    let stall = |sent: usize| {
        let mut stream =
            server.begin("POST", "/v2/models/identity/infer", "Content-Length: 4096\r\n");
        stream.write_all(&vec![b' '; sent]).unwrap();
        stream
    };
    let _empty: Vec<_> = (0..8).map(|_| stall(0)).collect();
    server.wait_for_metric("tenon_requests_waiting 8");
    assert_serves(&server);

    let mut holding_all = stall(4000);
    // If its head came while the one worker was taken, it would be refused and hold nothing.
    server.wait_for_metric("tenon_requests_waiting 9");
    holding_all.set_nonblocking(true).unwrap();
    wait_until("the eviction", || {
        assert_serves(&server);
        is_closed(&mut holding_all)
    });
}

fn unread_response(server: &Server) -> TcpStream {
    let stream = server.send("fill", "", fill_request(LARGE as u64, true).to_string().as_bytes());
    let mut status = [0; 12];
    (&stream).read_exact(&mut status).unwrap();
    assert_eq!(&status, b"HTTP/1.1 200");
    stream
}

#[test]
fn a_response_that_is_not_read_ends_at_the_timeout() {
    let server = Server::start(&[("fill/model.mlir", FILL)], &["--timeout", "4s"]);
    let stream = unread_response(&server);
    wait_until("the reset", || stream.take_error().unwrap().is_some());
}

#[test]
fn unread_responses_keep_their_memory_until_others_need_it() {
    let flags = ["--workers", "1", "--queue", "0", "--memory-limit", "32MiB", "--timeout", "1h"];
    let server = Server::start(&[("fill/model.mlir", FILL)], &flags);
    // There is memory for two requests, so the third begins only once one of these responses has
    // been dropped.
    let unread = [unread_response(&server), unread_response(&server)];
    assert_eq!(server.infer("fill", fill_request(LARGE as u64, true)).binary.len(), LARGE);
    assert!(unread.iter().any(|stream| stream.take_error().unwrap().is_some()));
}
