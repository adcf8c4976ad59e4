//! gRPC as no library would speak it: stalled, unread and malformed. `test_tritonclient.py` has the
//! well-behaved client.

use axum::body::Bytes;
use axum::http::{HeaderMap, Request};
use h2::SendStream;
use h2::client::{ResponseFuture, SendRequest};
use prost::encoding::{WireType, encode_key, encode_varint};
use tokio::net::TcpStream;
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;
use tonic::{Code, Status};

use crate::harness::{FILL, Server, fill_request, is_closed, testdata, wait_until};

const INFER: &str = "inference.GRPCInferenceService/ModelInfer";
const STREAM: &str = "inference.GRPCInferenceService/ModelStreamInfer";

struct Client {
    runtime: Runtime,
    sender: SendRequest<Bytes>,
    connection: JoinHandle<Result<(), h2::Error>>,
}

struct Call {
    response: ResponseFuture,
    body: SendStream<Bytes>,
}

fn field(number: u32, payload: impl AsRef<[u8]>) -> Vec<u8> {
    let mut bytes = Vec::new();
    encode_key(number, WireType::LengthDelimited, &mut bytes);
    encode_varint(payload.as_ref().len() as u64, &mut bytes);
    [&bytes, payload.as_ref()].concat()
}

fn framed(message: &[u8]) -> Vec<u8> {
    [&[0][..], &(message.len() as u32).to_be_bytes(), message].concat()
}

fn go(forever: bool) -> Vec<u8> {
    let input = [field(1, "go"), field(2, "BOOL")].concat();
    framed(&[field(1, "endless"), field(5, input), field(7, [forever.into()])].concat())
}

fn fill(count: u64) -> Vec<u8> {
    let input = [field(1, "input0"), field(2, "INT64"), field(3, [1])].concat();
    framed(&[field(1, "fill"), field(5, input), field(7, count.to_le_bytes())].concat())
}

fn serve(flags: &[&str]) -> (Server, Client) {
    let files = [("endless/model.mlir", &*testdata("endless")), ("fill/model.mlir", FILL)];
    let server = Server::start(&files, &[&["--grpc-port", "0"], flags].concat());
    let client = Client::of(&server);
    (server, client)
}

impl Client {
    fn of(server: &Server) -> Self {
        let runtime = Runtime::new().unwrap();
        let stream = runtime.block_on(TcpStream::connect(server.grpc_address())).unwrap();
        let (sender, connection) = runtime.block_on(h2::client::handshake(stream)).unwrap();
        Self { connection: runtime.spawn(connection), runtime, sender }
    }

    fn begin(&self, method: &str, timeout: &str, bytes: Vec<u8>, is_all: bool) -> Call {
        let request = Request::post(format!("http://localhost/{method}"))
            .header("content-type", "application/grpc")
            .header("grpc-timeout", timeout);
        let mut sender = self.runtime.block_on(self.sender.clone().ready()).unwrap();
        let (response, mut body) = sender.send_request(request.body(()).unwrap(), false).unwrap();
        body.send_data(bytes.into(), is_all).unwrap();
        Call { response, body }
    }

    /// The status, and the bytes of all the messages.
    fn finish(&self, call: Call) -> (Status, Vec<u8>) {
        let status = |headers: &HeaderMap| Status::from_header_map(headers);
        self.runtime.block_on(async {
            let (head, mut body) = call.response.await.unwrap().into_parts();
            let mut bytes = Vec::new();
            if let Some(status) = status(&head.headers) {
                return (status, bytes);
            }
            while let Some(data) = body.data().await.map(Result::unwrap) {
                body.flow_control().release_capacity(data.len()).unwrap();
                bytes.extend(data);
            }
            (status(&body.trailers().await.unwrap().unwrap()).unwrap(), bytes)
        })
    }

    #[track_caller]
    fn assert_ends(&self, call: Call, code: Code, cause: &str) {
        let (status, _) = self.finish(call);
        assert!(
            status.code() == code && status.message().contains(cause),
            "{status} is not {cause:?}"
        );
    }

    #[track_caller]
    fn assert_serves(&self) {
        self.assert_ends(self.begin(INFER, "1H", go(false), true), Code::Ok, "");
    }

    #[track_caller]
    fn wait_for_close(&self) {
        wait_until("the connection to close", || self.connection.is_finished());
    }
}

#[test]
fn a_deadline_or_a_cancellation_frees_the_worker_that_http_shares() {
    let (server, client) = serve(&["--workers", "1", "--queue", "0", "--timeout", "1h"]);
    client.assert_ends(client.begin(INFER, "200m", go(true), true), Code::DeadlineExceeded, "");
    for (method, hung_up) in [(INFER, 1), (STREAM, 2)] {
        server.wait_for_metric("tenon_requests_running 0");
        let mut running = client.begin(method, "1H", go(true), method == INFER);
        server.wait_for_metric("tenon_requests_running 1");
        server.infer("fill", fill_request(1, true)).assert_refused(429, "queue is full");
        client.assert_ends(
            client.begin(INFER, "1H", go(false), true),
            Code::Unavailable,
            "is full",
        );
        running.body.send_reset(h2::Reason::CANCEL);
        server.wait_for_metric(&format!(
            r#"tenon_requests_total{{code="499",model="endless"}} {hung_up}"#
        ));
    }
    server.wait_for_metric("tenon_requests_running 0");
    client.assert_serves();
}

#[test]
fn a_stream_holds_back_what_the_queue_has_no_room_for() {
    let (_server, client) = serve(&["--workers", "1", "--queue", "0"]);
    let (_, one) = client.finish(client.begin(STREAM, "1H", go(false), true));
    let (status, all) = client.finish(client.begin(STREAM, "1H", go(false).repeat(200), true));
    assert!(!one.is_empty() && status.code() == Code::Ok && all == one.repeat(200));
}

#[test]
fn each_bad_message_is_explained_and_leaves_the_connection_usable() {
    let (_server, client) = serve(&["--body-limit", "1MiB", "--memory-limit", "2MiB"]);
    let with = |fields: &[Vec<u8>]| framed(&[field(1, "fill"), fields.concat()].concat());
    let input =
        |datatype: &str, rest| field(5, [field(1, "input0"), field(2, datatype), rest].concat());
    let invalid = [
        (framed(b"\xff"), "malformed"),
        (go(false)[..9].to_vec(), "ended before its message"),
        ([&[1], &go(false)[1..]].concat(), "no grpc-encoding"),
        (with(&[field(5, "").repeat(300_000)]), "limit of 196608 fields"),
        (with(&[field(3, "x".repeat(70_000))]), "limit of 65536 bytes"),
        (with(&[input("INT64", field(3, [1; 100]))]), "limit of 64 extents"),
        (with(&[input("INT8", field(5, field(2, [0x80, 1])))]), "128 is no INT8"),
        (with(&[input("FP16", field(5, field(6, [0; 4])))]), "must be sent in raw_input_contents"),
        (with(&[input("INT64", vec![]), field(7, ""), field(7, "")]), "1 inputs, but 2 items"),
    ];
    for (bytes, cause) in invalid {
        client.assert_ends(client.begin(INFER, "1H", bytes, true), Code::InvalidArgument, cause);
    }
    let too_much = [
        (vec![0, 0xff, 0, 0, 0], "limit of 1048576 bytes"),
        (with(&[input("INT64", field(5, field(3, vec![0; 500_000])))]), "its data would pass"),
        (fill(1 << 40), "memory limit"),
    ];
    for (bytes, cause) in too_much {
        client.assert_ends(client.begin(INFER, "1H", bytes, true), Code::ResourceExhausted, cause);
    }
    client.assert_ends(client.begin("a/B", "1H", vec![], true), Code::Unimplemented, "/a/B");
    client.assert_serves();
}

#[test]
fn a_message_that_stalls_ends_at_the_timeout() {
    let (_server, client) = serve(&["--timeout", "1s", "--idle-timeout", "1h"]);
    let methods = [INFER, STREAM, "grpc.health.v1.Health/Check"];
    for call in methods.map(|method| client.begin(method, "1H", go(false)[..9].to_vec(), false)) {
        client.assert_ends(call, Code::DeadlineExceeded, "did not arrive");
    }
}

#[test]
fn an_unread_response_holds_memory_until_the_timeout_or_until_others_need_it() {
    const LARGE: u64 = 24 << 20;
    let (server, client) = serve(&["--timeout", "4s", "--idle-timeout", "1h"]);
    let _unread = client.begin(STREAM, "1H", fill(LARGE), false);
    client.wait_for_close();
    server.wait_for_metric(r#"tenon_memory_reserved_bytes{pool="runs"} 0"#);

    let (server, client) =
        serve(&["--workers", "1", "--queue", "0", "--memory-limit", "32MiB", "--timeout", "1h"]);
    let _unread = [1, 2].map(|count| {
        let call = client.begin(INFER, "1H", fill(LARGE), true);
        server.wait_for_metric(&format!(
            r#"tenon_requests_total{{code="200",model="fill"}} {count}"#
        ));
        call
    });
    assert_eq!(server.infer("fill", fill_request(LARGE, true)).binary.len(), LARGE as usize);
    client.wait_for_close();
}

#[test]
fn the_unread_errors_of_a_stream_count_as_memory() {
    let (server, client) =
        serve(&["--workers", "1", "--queue", "3", "--body-limit", "64KiB", "--timeout", "1h"]);
    // The errors repeat the ids, of which only four fit.
    let refused = framed(&[field(1, "absent"), field(3, "x".repeat(60_000))].concat());
    let _unread = client.begin(STREAM, "1H", refused.repeat(20), false);
    client.wait_for_close();
    server.wait_for_metric(r#"tenon_memory_reserved_bytes{pool="bodies"} 0"#);
}

#[test]
fn an_idle_connection_is_closed_but_an_open_stream_is_not() {
    let (server, streaming) = serve(&["--timeout", "1h", "--idle-timeout", "2s"]);
    let mut stream = streaming.begin(STREAM, "1H", vec![], false);
    let idle = Client::of(&server);
    idle.assert_serves();
    idle.wait_for_close();
    let mut silent = std::net::TcpStream::connect(server.grpc_address()).unwrap();
    wait_until("the silent connection to close", || is_closed(&mut silent));

    stream.body.send_data(go(false).into(), true).unwrap();
    let (status, bytes) = streaming.finish(stream);
    assert!(status.code() == Code::Ok && !bytes.is_empty());
}

#[test]
fn connections_of_both_ports_share_their_limit() {
    let (server, client) = serve(&["--connections", "1", "--timeout", "1h"]);
    client.assert_serves();
    assert_eq!(server.get("/v2/health/live").status, 200);
    client.wait_for_close();
}

#[cfg(unix)]
#[test]
fn sigterm_finishes_a_call_and_ends_streams() {
    let (mut server, client) = serve(&["--workers", "1", "--timeout", "1h"]);
    let watching = client.begin("grpc.health.v1.Health/Watch", "1H", framed(b""), true);
    let open = client.begin(STREAM, "1H", vec![], false);
    let mut running = client.begin(INFER, "1H", go(true), true);
    server.wait_for_metric("tenon_requests_running 1");
    let waiting = client.begin(INFER, "1H", go(false), true);
    server.wait_for_metric("tenon_requests_waiting 1");

    server.signal("TERM");
    client.assert_ends(open, Code::Unavailable, "stopping");
    let mut statuses = client.runtime.block_on(watching.response).unwrap().into_body();
    for status in [1, 2] {
        let message = client.runtime.block_on(statuses.data()).unwrap().unwrap();
        assert_eq!(message, framed(&[8, status]), "serving, and then not");
    }
    running.body.send_reset(h2::Reason::CANCEL);
    client.assert_ends(waiting, Code::Ok, "");
    wait_until("the exit", || server.process.try_wait().unwrap().is_some());
    assert!(server.process.wait().unwrap().success());
}
