//! No damage to a module makes the reader panic.

use bytes::Bytes;
use tenon_model_files::JaxExport;
use tenon_stablehlo::import;

const MODULE: &[u8] = include_bytes!("cases/unknown_call/model.mlirbc");
const CONTAINER: &[u8] = include_bytes!("cases/serialized/model.jax");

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

#[test]
fn a_damaged_container_gives_its_module_or_nothing() {
    let whole = JaxExport::read(CONTAINER).unwrap();
    assert_eq!(whole.platforms, ["cuda", "cpu"]);
    for position in 0..CONTAINER.len() {
        assert!(JaxExport::read(&CONTAINER[..position]).is_none_or(|cut| cut == whole));
        for byte in [0, 0x80, 0xff] {
            let mut bytes = CONTAINER.to_vec();
            bytes[position] = byte;
            let read = JaxExport::read(&bytes);
            assert!(read.is_none_or(|export| export.module.starts_with(&whole.module[..4])));
        }
    }
}
