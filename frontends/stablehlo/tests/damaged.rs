//! No damage to a module makes the reader panic.

use bytes::Bytes;
use tenon_stablehlo::import;

const MODULE: &[u8] = include_bytes!("cases/lapack/model.mlirbc");

fn refusal(bytes: &[u8]) -> Option<String> {
    import(&Bytes::copy_from_slice(bytes))
        .and_then(|module| tenon_ir::verify(&module))
        .err()
        .map(|e| e.to_string())
}

#[test]
fn every_truncation_is_refused() {
    assert_eq!(refusal(MODULE), None);
    for length in 0..MODULE.len() {
        assert!(refusal(&MODULE[..length]).is_some(), "{length} bytes were accepted");
    }
}

#[test]
fn a_changed_byte_gives_a_module_or_a_refusal() {
    let mut refused = 0;
    for (position, byte) in
        (0..MODULE.len()).flat_map(|at| [0, 0xff, MODULE[at] ^ 2].map(|byte| (at, byte)))
    {
        let mut bytes = MODULE.to_vec();
        bytes[position] = byte;
        refused += usize::from(refusal(&bytes).is_some());
    }
    assert!(refused > MODULE.len(), "only {refused} changes were noticed");
}

#[test]
fn a_later_container_is_refused_by_its_version() {
    let later = [&MODULE[..4], &[7 << 1 | 1], &MODULE[5..]].concat();
    assert_eq!(
        refusal(&later).unwrap(),
        "MLIR bytecode version 7 is not supported; the latest is 6"
    );
}
