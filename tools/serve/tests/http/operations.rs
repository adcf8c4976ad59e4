//! Compressed bodies, the log, the metrics and the compilation cache.

use std::io::Write;

use flate2::Compression;
use flate2::write::{GzEncoder, ZlibEncoder};
use serde_json::{Value, json};

use crate::harness::{Reply, Server, input, wait_until};

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn a_compressed_body_is_inflated_within_the_body_limit() {
    const LIMIT: usize = 1 << 20;
    let server = Server::of("lookup", &["--body-limit", "1MiB"]);
    let send = |encoding: &str, body: &[u8]| {
        Reply::read(server.send("lookup", &format!("Content-Encoding: {encoding}\r\n"), body))
    };
    let request = json!({"inputs": [input("ids", "INT64", &[1], json!([1]))]}).to_string();
    let padded = |length: usize| [request.as_bytes(), &vec![b' '; length - request.len()]].concat();
    assert_eq!(send("gzip", &gzip(&padded(LIMIT))).data(), json!([4.0, 6.0]));
    send("gzip", &gzip(&padded(LIMIT + 1))).assert_refused(413, "once inflated");

    let mut deflated = ZlibEncoder::new(Vec::new(), Compression::fast());
    deflated.write_all(request.as_bytes()).unwrap();
    assert_eq!(send("Deflate", &deflated.finish().unwrap()).status, 200);
    let whole = gzip(request.as_bytes());
    send("gzip", &whole[..whole.len() - 4]).assert_refused(400, "cannot inflate");
    send("br", b"").assert_refused(415, "use gzip or deflate");

    let rows = gzip(br#"{"instances": [1]}"#);
    let predicted =
        server.send_to("/v1/models/lookup:predict", "Content-Encoding: gzip\r\n", &rows);
    assert_eq!(Reply::read(predicted).json(), json!({"predictions": [[4.0, 6.0]]}));
    server.wait_for_metric(r#"tenon_memory_reserved_bytes{pool="bodies"} 0"#);
}

#[test]
fn a_failed_request_is_one_line_of_the_log_in_either_format() {
    let request = json!({"inputs": [input("two\nlines", "INT64", &[], json!(1))]});
    let server = Server::of("lookup", &[]);
    server.infer("lookup", &request).assert_refused(400, "no input");
    let line = server.wait_for_log("request failed model=\"lookup\" version=1 code=400 error=\"");
    assert!(line.ends_with("unlogged=0"), "{line}");

    let server = Server::of("lookup", &["--log-format", "json"]);
    let told: Value = serde_json::from_str(&server.infer("lookup", &request).text).unwrap();
    let event: Value = serde_json::from_str(&server.wait_for_log("request failed")).unwrap();
    assert_eq!(
        [&event["level"], &event["model"], &event["error"]],
        [&json!("WARN"), &json!("lookup"), &told["error"]]
    );
    assert!(event["timestamp"].is_string());
}

#[test]
fn every_failure_is_logged_or_counted_in_a_later_line() {
    let server = Server::of("lookup", &["--log-format", "json"]);
    let mut failures = 0;
    wait_until("the log to account for all", || {
        for _ in 0..if failures == 0 { 50 } else { 1 } {
            server.infer("lookup", "{").assert_refused(400, "EOF");
            failures += 1;
        }
        let weight = |line: &String| {
            1 + serde_json::from_str::<Value>(line).unwrap()["unlogged"].as_u64().unwrap()
        };
        let accounted: u64 = server.logged("request failed").iter().map(weight).sum();
        assert!(accounted <= failures);
        accounted > 50
    });
}

#[test]
fn the_metrics_tell_what_is_loaded_and_what_memory_there_is() {
    let server = Server::of("lookup", &["--total-memory", "16MiB"]);
    server.wait_for_metric(r#"tenon_model_ready{model="lookup",version="1"} 1"#);
    server.wait_for_metric("tenon_compilation_duration_seconds_count 1");
    server.wait_for_metric(r#"tenon_memory_limit_bytes{pool="sequences"} 2097152"#);
    server.wait_for_metric("tenon_connections 1");
    let has_resident = server.get("/metrics").text.contains("\nprocess_resident_memory_bytes ");
    assert_eq!(has_resident, cfg!(target_os = "linux"));
}

#[cfg(unix)]
#[test]
fn a_second_start_compiles_nothing_and_a_cache_that_others_can_write_stops_it() {
    use std::fs::{Permissions, set_permissions};
    use std::os::unix::fs::PermissionsExt;

    use crate::harness::{assert_fails, command, constant, folder};

    let root = folder(&[("m/model.mlir", &constant(4))]);
    let cache = root.path().join(".cache");
    let mut command = command(root.path());
    command.args(["--poll", "1h", "--cache"]).arg(&cache);
    for compilations in [1, 0] {
        let server = Server::spawn(&mut command);
        assert_eq!(server.number("m"), 4);
        server.wait_for_metric(&format!("tenon_compilations_total {compilations}"));
    }
    set_permissions(&cache, Permissions::from_mode(0o777)).unwrap();
    assert_fails(&mut command, "is refused, since it would hold code");
}
