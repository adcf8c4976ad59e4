//! What holds for every entry. `check.sh` holds the entries' results against ONNX Runtime's.

#![allow(unsafe_code)]

use std::ffi::CStr;
use std::ptr::null_mut;

use ort::sys::{ONNXTensorElementDataType, ONNXType, OrtApi, OrtErrorCode, OrtStatusPtr};

use crate::table::{ENTRIES, NAMES};

/// No entry has more arguments.
type AnyEntry = extern "C" fn(
    usize,
    usize,
    usize,
    usize,
    usize,
    usize,
    usize,
    usize,
    usize,
    usize,
) -> OrtStatusPtr;

fn api() -> &'static OrtApi {
    // SAFETY: another test shows that the table has this layout.
    unsafe { &*crate::get_api(crate::API_VERSION).cast() }
}

fn call_with_nulls(position: usize) -> OrtStatusPtr {
    // SAFETY: every entry takes null or 0 for each argument, and ignores those that it lacks.
    let entry: AnyEntry = unsafe { std::mem::transmute(ENTRIES[position]) };
    entry(0, 0, 0, 0, 0, 0, 0, 0, 0, 0)
}

fn failure_of(name: &str) -> (OrtErrorCode, String) {
    let status = call_with_nulls(NAMES.iter().position(|other| *other == name).unwrap());
    // SAFETY: the entries that the tests name return a status.
    unsafe {
        let message = CStr::from_ptr((api().GetErrorMessage)(status.0)).to_str().unwrap().into();
        let code = (api().GetErrorCode)(status.0);
        (api().ReleaseStatus)(status.0);
        (code, message)
    }
}

#[test]
fn a_null_argument_is_an_error_and_never_a_crash() {
    for position in 0..ENTRIES.len() {
        _ = call_with_nulls(position);
    }
    let (code, message) = failure_of("SessionGetInputCount");
    assert_eq!(code, OrtErrorCode::ORT_INVALID_ARGUMENT);
    assert_eq!(message, "the pointer to the Session is null");
}

#[test]
fn an_entry_that_tenon_lacks_says_its_name() {
    for name in ["EnableProfiling", "CreateCustomOpDomain", "KernelContext_GetSyncStream"] {
        let expected = format!("Tenon does not support {name}");
        assert_eq!(failure_of(name), (OrtErrorCode::ORT_NOT_IMPLEMENTED, expected));
    }
}

#[test]
fn what_clients_leave_to_the_library_is_checked() {
    let api = api();
    // SAFETY: each call keeps to the header's contract, and each status is released once.
    unsafe {
        let is_refused = |status: OrtStatusPtr| {
            let code = (api.GetErrorCode)(status.0);
            (api.ReleaseStatus)(status.0);
            code == OrtErrorCode::ORT_INVALID_ARGUMENT
        };

        let mut options = null_mut();
        assert!(!is_refused((api.CreateRunOptions)(&raw mut options)));
        assert!(!is_refused((api.AddRunConfigEntry)(options, c"a".as_ptr(), c"1".as_ptr())));
        assert!(is_refused((api.AddRunConfigEntry)(options, c"".as_ptr(), c"1".as_ptr())));
        (api.ReleaseRunOptions)(options);

        // The bindings' own type for a level cannot hold a wrong one.
        let set_level: extern "C" fn(usize, i32) -> OrtStatusPtr =
            std::mem::transmute(api.SetSessionGraphOptimizationLevel);
        assert!(!is_refused(set_level(0, 99)));
        assert!(is_refused(set_level(0, 4)));

        let float = ONNXTensorElementDataType::ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT;
        let mut tensor = null_mut();
        let status = (api.CreateTensorAsOrtValue)(null_mut(), &1, 1, float, &raw mut tensor);
        assert!(!is_refused(status));
        let wrap = |item, out| (api.CreateValue)(&item, 1, ONNXType::ONNX_TYPE_SEQUENCE, out);
        let mut sequence = null_mut();
        assert!(!is_refused(wrap(tensor.cast_const(), &raw mut sequence)));
        let mut nested = null_mut();
        assert!(is_refused(wrap(sequence.cast_const(), &raw mut nested)));
        (api.ReleaseValue)(sequence);
        (api.ReleaseValue)(tensor);
    }
}

#[test]
fn a_later_version_is_refused() {
    assert!(!crate::get_api(1).is_null());
    assert!(crate::get_api(crate::API_VERSION + 1).is_null());
}
