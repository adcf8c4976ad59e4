//! New versions take over while the server runs, and broken ones do not.

use std::fs;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::thread;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{
    Reply, Server, assert_fails, command, constant, folder, input, testdata, wait_until, write,
};

fn serve(root: &TempDir, flags: &[&str]) -> Server {
    Server::spawn(command(root.path()).args(flags))
}

/// Each entry as its name, version and state.
fn index(server: &Server) -> Vec<String> {
    let entries: Vec<Value> =
        serde_json::from_value(server.post("/v2/repository/index", "").json()).unwrap();
    let field = |entry: &Value, key: &str| entry[key].as_str().unwrap_or("-").to_owned();
    entries
        .iter()
        .map(|it| ["name", "version", "state"].map(|key| field(it, key)).join(" "))
        .collect()
}

/// Stops the clients even if the test fails, so that it does not wait for them for ever.
struct SetOnDrop<'a>(&'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

#[test]
fn six_clients_see_no_failure_while_a_good_version_and_then_a_broken_one_are_published() {
    let root = folder(&[("m/1/model.mlir", &constant(1))]);
    let server = serve(&root, &[]);
    let is_done = AtomicBool::new(false);
    let answered = [const { AtomicU64::new(0) }; 6];
    let let_each_be_answered = || {
        for count in &answered {
            let before = count.load(Ordering::Relaxed);
            wait_until("more answers", || count.load(Ordering::Relaxed) > before + 2);
        }
    };
    let client = |count: &AtomicU64| {
        let mut seen = Vec::new();
        while !is_done.load(Ordering::Relaxed) {
            let reply = server.infer("m", json!({"inputs": []}));
            let number = reply.data()[0].take();
            assert_eq!(reply.json()["model_version"], number.to_string());
            seen.push(number);
            count.fetch_add(1, Ordering::Relaxed);
        }
        seen.dedup();
        assert_eq!(seen, [1, 2]);
    };
    thread::scope(|scope| {
        let _stop = SetOnDrop(&is_done);
        for count in &answered {
            scope.spawn(|| client(count));
        }
        let_each_be_answered();
        write(&root, "m/2/model.mlir", constant(2));
        server.rescan();
        let_each_be_answered();
        write(&root, "m/3/model.mlir", &constant(3)[..60]);
        server.rescan();
        let_each_be_answered();
    });
    assert_eq!(index(&server), ["m 2 READY", "m 3 UNAVAILABLE"]);
    server.wait_for_log("load failed model=\"m\" version=3 error=");
    server.wait_for_metric(r#"tenon_model_loads_total{model="m",outcome="loaded"} 2"#);
    let status = server.get("/v1/models/m").json()["model_version_status"].take();
    assert_eq!([&status[0]["state"], &status[1]["state"]], ["END", "AVAILABLE"]);
}

#[test]
fn a_failure_takes_nothing_away() {
    let root = folder(&[("m/1/model.mlir", &constant(1)), ("m/2/model.mlir", &constant(2))]);
    let server = serve(&root, &[]);
    let faults = [
        ("m/2/model.mlir", "overwritten", "m 2 UNAVAILABLE"),
        ("m/config.pbtxt", "version_policy {", "m - UNAVAILABLE"),
        ("m/config.pbtxt", "version_policy { specific { versions: 9 } }", "m - UNAVAILABLE"),
    ];
    for (path, text, failure) in faults {
        write(&root, path, text);
        server.rescan();
        assert_eq!(index(&server), ["m 2 READY", failure]);
        assert_eq!(server.number("m"), 2);
    }
    fs::remove_file(root.path().join("m/config.pbtxt")).unwrap();
    fs::rename(root.path().join("m/2"), root.path().join("m/3")).unwrap();
    server.rescan();
    assert_eq!(server.number("m"), 2);

    fs::remove_dir_all(root.path()).unwrap();
    server.rescan();
    server.wait_for_log("rescan failed");
    assert_eq!(server.number("m"), 2);
}

#[test]
fn the_folder_decides_what_is_served() {
    let root = folder(&[("a/1/model.mlir", &constant(1)), ("a/2/model.mlir", &constant(2))]);
    let server = serve(&root, &[]);
    write(&root, "b/model.mlir", constant(5));
    assert_eq!(index(&server), ["a 2 READY", "b - UNAVAILABLE"]);
    server.rescan();
    assert_eq!(server.number("b"), 5);
    assert!(server.logged("model=\"a\"").is_empty(), "an unchanged model is left alone");

    write(&root, "b/model.mlir", constant(6));
    fs::remove_dir_all(root.path().join("a/2")).unwrap();
    server.rescan();
    assert_eq!([server.number("a"), server.number("b")], [1, 6]);

    fs::remove_dir_all(root.path().join("b")).unwrap();
    server.rescan();
    assert_eq!(index(&server), ["a 1 READY"]);
}

#[test]
fn a_request_ends_on_the_version_that_it_has_found() {
    let root =
        folder(&[("endless/model.mlir", &testdata("endless")), ("m/1/model.mlir", &constant(1))]);
    let server = serve(&root, &["--workers", "1", "--timeout", "1h"]);
    let forever = json!({"inputs": [input("go", "BOOL", &[], json!(true))]});
    let running = server.send("endless", "", forever.to_string().as_bytes());
    server.wait_for_metric("tenon_requests_running 1");
    let waiting = server.send("m", "", br#"{"inputs": []}"#);
    server.wait_for_metric("tenon_requests_waiting 1");
    fs::remove_dir_all(root.path().join("m")).unwrap();
    server.rescan();
    drop(running);
    assert_eq!(Reply::read(waiting).data(), json!([1]));
}

#[test]
fn polling_tries_a_broken_version_once_and_takes_it_when_it_is_whole() {
    let root = folder(&[("m/1/model.mlir", &constant(1)), ("m/2/model.mlir", &constant(2)[..60])]);
    let server = serve(&root, &["--poll", "20ms"]);
    server.wait_for_log("load failed model=\"m\"");
    // Another model's arrival takes two more polls.
    write(&root, "other/model.mlir", constant(7));
    server.wait_for_log("loaded model=\"other\"");
    assert_eq!(server.logged("load failed model=\"m\"").len(), 1);
    assert_eq!(server.number("m"), 1);
    write(&root, "m/2/model.mlir", constant(2));
    wait_until("the new version", || server.number("m") == 2);
}

#[test]
fn a_broken_model_stops_no_other_unless_a_flag_says_so() {
    let files =
        [("a/1/model.mlir", &*constant(1)), ("a/2/model.mlir", "broken"), ("b/model.onnx", "")];
    let root = folder(&files);
    assert_fails(command(root.path()).arg("--exit-on-error"), "error: model \"a\"");
    let server = serve(&root, &[]);
    assert_eq!(index(&server), ["a 1 READY", "a 2 UNAVAILABLE", "b 1 UNAVAILABLE"]);
    let status = |path| server.get(path).status;
    let probes = ["/v2/health/ready", "/v2/models/a/ready", "/v2/models/b/ready"];
    assert_eq!(probes.map(status), [200, 200, 404]);
    assert_eq!(server.number("a"), 1);
    server.infer("b", "{}").assert_refused(404, "model \"b\" is not served: the model is empty");
    let ready = server.post("/v2/repository/index", json!({"ready": true})).json();
    assert_eq!(ready, json!([{"name": "a", "version": "1", "state": "READY"}]));
}

#[test]
fn the_server_starts_without_a_model_only_if_one_can_come_later() {
    let root = folder(&[("m/model.mlir", "")]);
    assert_fails(&mut command(root.path()), "no model has loaded");
    let polling = serve(&root, &["--poll", "20ms"]);
    let controlled = serve(&root, &["--allow-model-control"]);
    write(&root, "m/model.mlir", constant(3));
    assert_eq!(controlled.post("/v2/repository/models/m/load", "").status, 200);
    wait_until("the poll", || polling.get("/v2/models/m/ready").status == 200);
    assert_eq!([polling.number("m"), controlled.number("m")], [3, 3]);
}

#[cfg(unix)]
#[test]
fn text_from_a_model_stays_within_its_line_of_the_log() {
    let model = r#"func.func @main() { "forged\0Aline"() : () -> () return }"#;
    let root = folder(&[("m\"\n/model.mlir", model)]);
    let log = String::from_utf8(command(root.path()).output().unwrap().stderr).unwrap();
    let starts: Vec<_> = log.lines().map(|line| line.split(' ').next().unwrap()).collect();
    assert_eq!(starts, ["load", "error:"], "{log}");
}

#[test]
fn clients_load_and_unload_only_with_the_flag_and_within_the_folder() {
    let outer =
        folder(&[("models/m/model.mlir", &constant(1)), ("beside/model.mlir", &constant(9))]);
    let start = |flags: &[&str]| Server::spawn(command(&outer.path().join("models")).args(flags));
    let call =
        |server: &Server, path: &str| server.post(&format!("/v2/repository/models/{path}"), "");
    let closed = start(&[]);
    call(&closed, "m/load").assert_refused(403, "--allow-model-control");
    call(&closed, "m/unload").assert_refused(403, "--allow-model-control");
    assert_eq!(closed.number("m"), 1);

    let server = start(&["--allow-model-control"]);
    for name in ["..%2Fbeside", "%2E%2E", "absent"] {
        call(&server, &format!("{name}/load")).assert_refused(404, "the folder has no model");
    }
    let with_file = json!({"parameters": {"file:1/model.onnx": ""}});
    server
        .post("/v2/repository/models/m/load", with_file)
        .assert_refused(400, "only from the models");

    assert_eq!(call(&server, "m/unload").status, 200);
    server.rescan();
    server.infer("m", "{}").assert_refused(404, "it is unloaded");
    assert_eq!(call(&server, "m/load").status, 200);
    write(&outer, "models/m/model.mlir", "");
    call(&server, "m/load").assert_refused(400, "the model is empty");
    assert_eq!(server.number("m"), 1);
}

#[cfg(target_os = "linux")]
#[test]
fn an_old_version_gives_its_memory_back() {
    const STATE_BYTES: u64 = 64 << 20;
    // The first value of a sequence's state is the quickest way to a large model.
    let config = format!(
        "sequence_batching {{ state {{ input_name: 'x' output_name: 'y'
           initial_state {{ data_type: TYPE_INT8 dims: {STATE_BYTES} zero_data: true }} }} }}"
    );
    let root = folder(&[("m/config.pbtxt", &config), ("m/1/model.mlir", &testdata("identity"))]);
    let server = serve(&root, &[]);
    let with_one = server.memory("VmRSS");
    assert!(with_one > STATE_BYTES);
    for version in 2..5 {
        write(&root, &format!("m/{version}/model.mlir"), testdata("identity"));
        server.rescan();
    }
    assert_eq!(index(&server), ["m 4 READY"]);
    wait_until("the memory to go back", || server.memory("VmRSS") < with_one + STATE_BYTES / 2);
}
