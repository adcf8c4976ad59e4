//! Lists of lists, on both backends.

use tenon::{Backend, Options, Tensor};

const INNER: &str = "!core.list<tensor<?xi32>>";
const OUTER: &str = "!core.list<!core.list<tensor<?xi32>>>";

/// A function of `%x`, in which `%one` is `[x]`, `%two` is `[x, x]` and `%outer` is `[one]`.
fn program(body: &str, result: &str) -> String {
    format!(
        r#"func.func @main(%x: tensor<?xi32>) -> {result} attributes {{inputs = ["x"], outputs = ["y"]}} {{
          %empty = core.list_new 0 : !core.list<none>
          %one = core.list_insert %empty, 0, %x : {INNER}
          %two = core.list_insert %one, 1, %x : {INNER}
          %outer = core.list_insert %empty, 0, %one : {OUTER}
          {body}
          return %y : {result}
        }}"#
    )
}

#[test]
fn an_edit_of_one_list_shows_in_no_other() {
    let body = format!(
        "%both = core.list_insert %outer, 0, %two : {OUTER}
         %longer = core.list_resize %both, 3 : {OUTER}
         %erased = core.list_erase %longer, 0 : {OUTER}
         %taken = core.list_get_list %outer, 0 : {INNER}
         %grown = core.list_resize %taken, 7 : {INNER}
         %replaced = core.list_set %outer, 0, %grown : {OUTER}
         %a = core.list_get_list %outer, 0 : {INNER}
         %b = core.list_get_list %both, 0 : {INNER}
         %c = core.list_get_list %erased, 0 : {INNER}
         %d = core.list_get_list %erased, 1 : {INNER}
         %e = core.list_get_list %replaced, 0 : {INNER}
         %la = core.list_length %a : tensor<i64>
         %lb = core.list_length %b : tensor<i64>
         %lc = core.list_length %c : tensor<i64>
         %ld = core.list_length %d : tensor<i64>
         %le = core.list_length %e : tensor<i64>
         %y = core.pack %la, %lb, %lc, %ld, %le : tensor<5xi64>"
    );
    for backend in [Backend::Jit, Backend::Interp] {
        let model = Options::new().backend(backend).load_bytes(program(&body, "tensor<5xi64>"));
        let outputs = model.unwrap().run([("x", Tensor::from_slice(&[1], &[4]).unwrap())]).unwrap();
        assert_eq!(outputs.tensor("y").unwrap().as_slice::<i64>().unwrap(), [1, 2, 1, 0, 7]);
    }
}

#[test]
fn what_has_no_type_or_cannot_leave_a_model_is_refused() {
    let deepening = "
        %go = core.constant dense<true> : tensor<i1>
        %deep = core.while %empty : !core.any (%list: !core.any) {
          core.yield %go
        } (%list: !core.any) {
          %wrapped = \"tf.OptionalFromValue\"(%list) : (!core.any) -> !core.any
          core.yield %wrapped
        }
        %y = core.dim %x {axis = 0} : tensor<i64>";
    let mixed =
        format!("%y = \"tf.TensorListPushBack\"(%outer, %x) : ({OUTER}, tensor<?xi32>) -> {OUTER}");
    for (body, result, cause) in [
        (&*format!("%y = core.list_resize %outer, 2 : {OUTER}"), OUTER, "list of lists cannot be"),
        (&mixed, OUTER, "cannot put tensor<?xi32"),
        (deepening, "tensor<i64>", "lists nest deeper"),
    ] {
        let error = Options::new().load_bytes(program(body, result)).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
