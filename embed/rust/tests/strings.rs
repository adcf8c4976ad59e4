//! Strings go in and come out, outlive their run as state, and are held to a run's bounds.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tenon::{Backend, Controls, ElementType, ErrorKind, List, Model, Options, Specialize, Tensor};

const BACKENDS: [Backend; 2] = [Backend::Jit, Backend::Interp];

fn load(backend: Backend, text: &str) -> Model {
    let text =
        text.replace("STRINGS", "tensor<?x!core.string>").replace("STRING", "tensor<!core.string>");
    Options::new().backend(backend).specialize(Specialize::Off).threads(1).load_bytes(text).unwrap()
}

/// A function from the vector of strings `%x` to `%y`, with a few constants.
fn function(backend: Backend, body: &str, output: &str) -> Model {
    let text = format!(
        r#"func.func @main(%x: STRINGS) -> {output} attributes {{inputs = ["x"], outputs = ["y"]}} {{
          %empty = core.constant dense<""> : STRING
          %comma = core.constant dense<","> : STRING
          %key = core.constant dense<1> : tensor<ui64>
          %count = core.dim %x {{axis = 0}} : tensor<i64>
          {body} : {output}
          return %y : {output}
        }}"#
    );
    load(backend, &text)
}

fn vector(strings: &[impl AsRef<[u8]>]) -> Tensor<'static> {
    Tensor::from_strings(&[strings.len()], strings).unwrap()
}

#[test]
fn outputs_outlive_their_model_and_can_be_inputs() {
    for backend in BACKENDS {
        let model = load(backend, include_str!("../../testdata/greet.mlir"));
        let first = model.run([("names", vector(&[&b"Ann"[..], b"", b"\xff\0"]))]).unwrap();
        assert_eq!(first.tensor("lengths").unwrap().as_slice::<i64>().unwrap(), [3, 0, 2]);
        let second = model.run([("names", first.tensor("greetings").unwrap().view())]).unwrap();
        drop((model, first));
        let greetings = second.tensor("greetings").unwrap().strings().unwrap();
        assert!(greetings.eq([
            &b"hello, hello, Ann"[..],
            b"hello, hello, ",
            b"hello, hello, \xff\0"
        ]));
    }
}

#[test]
fn strings_are_no_plain_bytes() {
    assert!(Tensor::from_bytes(ElementType::Str, &[1], &[1; 8]).is_err());
    assert!(Tensor::from_strings(&[3], ["a", "b"]).is_err());
    assert!(vector(&["a"]).as_slice::<u64>().is_err());
    assert!(Tensor::scalar(1u64).strings().is_err());
}

#[test]
fn a_list_of_strings_goes_in_and_out() {
    let text = r#"func.func @main(%list: !core.list<STRINGS>) -> !core.list<STRINGS> {
      %item = core.constant dense<["c", "d"]> : tensor<2x!core.string>
      %longer = core.list_insert %list, 1, %item : !core.list<STRINGS>
      return %longer : !core.list<STRINGS>
    }"#;
    for backend in BACKENDS {
        let items = List::from_iter([vector(&["a"]), vector(&["b", ""])]);
        let outputs = load(backend, text).run([("input0", items)]).unwrap().into_values();
        let expected = [vector(&["a"]), vector(&["c", "d"]), vector(&["b", ""])].map(Some);
        assert_eq!(outputs[0].as_list().unwrap().slots(), expected);
    }
}

#[test]
fn a_session_keeps_strings_from_run_to_run() {
    let text = r#"func.func @main(%past: STRINGS, %new: STRINGS) -> STRINGS
        attributes {inputs = ["past", "new"], outputs = ["present"]} {
      %loud = core.string_case %new {upper = true} : STRINGS
      %present = core.concat %past, %loud {axis = 0} : STRINGS
      return %present : STRINGS
    }"#;
    for backend in BACKENDS {
        let session = load(backend, text).session(&[("past", "present")], &[]).unwrap();
        for word in ["a", "b", "c"] {
            session.run([("new", vector(&[word]))]).unwrap();
        }
        assert_eq!(session.state().unwrap().tensor("past").unwrap(), &vector(&["A", "B", "C"]));
    }
}

#[test]
fn a_bad_pattern_is_refused_with_its_node() {
    let text = r#"func.func @main(%x: tensor<!core.string>) -> tensor<i1> {
      %y = core.regex_matches %x {pattern = "(a"} : tensor<i1> loc("filter")
      return %y : tensor<i1>
    }"#;
    let error = Model::from_bytes(text).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Model);
    assert!(
        ["filter", "a ) is missing"].iter().all(|part| error.to_string().contains(part)),
        "{error}"
    );
}

/// Cancels a run at a poll that only an op which polls as it goes will reach.
fn cancelled_midway() -> Controls {
    const POLLS: usize = 8;
    let polls = AtomicUsize::new(0);
    Controls::new().interrupt(Arc::new(move || polls.fetch_add(1, Ordering::Relaxed) >= POLLS))
}

#[test]
fn each_op_can_be_stopped_within_one_long_string() {
    const LEN: usize = 2 << 20;
    let letters = vector(&["a".repeat(LEN)]);
    let blanks = vector(&[" ".repeat(LEN)]);
    // A record of empty maps, and a feature with a packed list of zeros.
    let record = vector(&[b"\x0a\0".repeat(LEN / 2)]);
    let feature = vector(&[[&b"\x1a\x85\x80\x80\x01\x0a\x80\x80\x80\x01"[..], &[0; LEN]].concat()]);
    let pieces = "tensor<?x4xi64>";
    let table = [
        ("core.string_length %x {unicode = true}", "tensor<?xi64>", &letters),
        ("core.string_slice %x, 9999999, 1 {unicode = true}", "STRINGS", &letters),
        ("core.string_join %x, 0, 1, %comma", "STRING", &letters),
        ("core.string_case %x", "STRINGS", &letters),
        ("core.string_case %x {unicode = true}", "STRINGS", &letters),
        ("core.string_strip %x", "STRINGS", &blanks),
        ("core.string_split %x, %empty, 0", pieces, &letters),
        ("core.string_split %x, %comma, 0 {at_any_byte = true}", pieces, &letters),
        (r#"core.regex_matches %x {pattern = "(a|b)*c"}"#, "tensor<?xi1>", &letters),
        (r#"core.regex_replace %x, %empty {pattern = "b"}"#, "STRINGS", &letters),
        ("core.farmhash %x", "tensor<?xui64>", &letters),
        ("core.murmurhash %x, %key", "tensor<?xui64>", &letters),
        ("core.siphash %x, %key, %key", "tensor<?xui64>", &letters),
        ("core.string_parse %x {to = f32}", "tensor<?xf32>", &blanks),
        ("core.string_bytes %x", "tensor<?xui8>", &letters),
        ("core.string_code_points %x", pieces, &letters),
        ("core.base64_encode %x", "STRINGS", &letters),
        ("core.base64_decode %x", "STRINGS", &letters),
        ("core.example_features %x, %x", "tensor<?x?x!core.string>", &record),
        ("core.feature_lengths %x, %comma {element = i64}", "tensor<?xi64>", &feature),
        ("core.feature_values %x, %comma {element = i64}", "tensor<?xi64>", &feature),
    ];
    for (op, output, input) in table {
        for backend in BACKENDS {
            let model = function(backend, &format!("%y = {op}"), output);
            let outcome = model.run_with([("x", input.view())], &cancelled_midway());
            assert_eq!(outcome.err().map(|error| error.kind()), Some(ErrorKind::Cancelled), "{op}");
        }
    }
}

#[test]
fn a_regular_expression_cannot_outrun_a_deadline() {
    // Each search reads on to the end before it settles for one letter, which would take days.
    let body = r#"%y = core.regex_replace %x, %empty {pattern = "(?:a{1,50})*b|a", all = true}"#;
    let controls = Controls::new().timeout(Duration::from_millis(20));
    for backend in BACKENDS {
        let model = function(backend, body, "STRINGS");
        let error = model.run_with([("x", vector(&["a".repeat(4 << 20)]))], &controls).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Deadline);
        assert_eq!(
            model.run([("x", vector(&["cab"]))]).unwrap().tensor("y").unwrap(),
            &vector(&["c"])
        );
    }
}

#[test]
fn strings_count_against_the_memory_limit() {
    let long = vector(&["a".repeat(20_000)]);
    let many = vector(&vec![""; 2000]);
    let table = [
        // One handle, repeated: only the copy that leaves the run is large.
        ("%y = core.broadcast %x, 1000", "STRINGS", &long),
        (
            "%z = core.broadcast %x, 1000 : STRINGS
            %y = core.string_join %z, 0, 1000, %comma",
            "STRING",
            &long,
        ),
        (r#"%y = core.regex_replace %x, %x {pattern = "a", all = true}"#, "STRINGS", &long),
        ("%y = core.string_split %x, %empty, 0 {at_any_byte = true}", "tensor<?x4xi64>", &long),
        ("%y = core.example_features %x, %x", "tensor<?x?x!core.string>", &many),
        // Each string is small, but all that a run has made last until it ends.
        (
            "%z = core.while %x : STRINGS (%s: STRINGS) {
              %true = core.constant dense<true> : tensor<i1>
              core.yield %true
            } (%s: STRINGS) {
              %t = core.string_strip %s : STRINGS
              core.yield %t
            }
            %y = core.string_strip %z",
            "STRINGS",
            &long,
        ),
    ];
    for (body, output, input) in table {
        for backend in BACKENDS {
            let model = function(backend, body, output);
            let outcome =
                model.run_with([("x", input.view())], &Controls::new().memory_limit(500_000));
            assert_eq!(
                outcome.err().map(|error| error.kind()),
                Some(ErrorKind::OutOfMemory),
                "{body}"
            );
        }
    }
}

#[test]
fn folding_does_not_double_a_string_without_end() {
    let step = |n: usize| {
        format!(
            "%pair{n} = core.pack %s{n}, %s{n} : tensor<2x!core.string>
             %s{} = core.string_join %pair{n}, 0, 2, %empty : STRING\n",
            n + 1
        )
    };
    let steps: String = (0..60).map(step).collect();
    let body =
        format!("%s0 = core.string_strip %comma : STRING\n{steps}%y = core.string_strip %s60");
    let model = function(Backend::Jit, &body, "STRING");
    let error = model.run_with([("x", vector(&[""]))], &Controls::new().memory_limit(1 << 20));
    assert_eq!(error.unwrap_err().kind(), ErrorKind::OutOfMemory);
}
