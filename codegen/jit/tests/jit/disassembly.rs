//! Holds the bytes of wide regions against an independent disassembler.

use iced_x86::{
    CpuidFeature, Decoder, DecoderOptions, Formatter, IntelFormatter, MemorySizeOptions, NumberBase,
};
use tenon_jit::Image;
use tenon_runtime::target::Isa;

const OF_HASWELL: &[CpuidFeature] = &[
    CpuidFeature::X64,
    CpuidFeature::INTEL8086,
    CpuidFeature::INTEL186,
    CpuidFeature::INTEL386,
    CpuidFeature::CMOV,
    CpuidFeature::AVX,
    CpuidFeature::AVX2,
    CpuidFeature::FMA,
    CpuidFeature::F16C,
];
const ADDED_BY_SKYLAKE: &[CpuidFeature] = &[
    CpuidFeature::AVX512F,
    CpuidFeature::AVX512BW,
    CpuidFeature::AVX512DQ,
    CpuidFeature::AVX512VL,
];

/// Requires each instruction to decode as its listing says, and to exist on the first CPUs that had
/// `isa`. Gives the text of all of them.
pub fn check(image: &Image, isa: Isa) -> Vec<String> {
    let mut formatter = formatter();
    let mut instructions = Vec::new();
    let wide = image.listings().iter().filter(|listing| listing.clif.is_none());
    for line in wide.flat_map(|listing| listing.assembly.lines()) {
        let (text, comment) = line.split_once(';').unwrap();
        let (offset, hex) = comment.trim().split_once(": ").unwrap();
        let byte = |at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
        let bytes: Vec<_> = (0..hex.len()).step_by(2).map(byte).collect();

        let decoded =
            Decoder::with_ip(64, &bytes, offset.parse().unwrap(), DecoderOptions::NONE).decode();
        let mut disassembled = String::new();
        formatter.format(&decoded, &mut disassembled);
        assert_eq!((&*disassembled, decoded.len()), (text.trim(), bytes.len()), "{line}");
        for feature in decoded.cpuid_features() {
            let is_skylakes = isa == Isa::Avx512 && ADDED_BY_SKYLAKE.contains(feature);
            assert!(OF_HASWELL.contains(feature) || is_skylakes, "{line} needs {feature:?}");
        }
        instructions.push(disassembled);
    }
    instructions
}

fn formatter() -> IntelFormatter {
    let mut formatter = IntelFormatter::new();
    let options = formatter.options_mut();
    options.set_space_after_operand_separator(true);
    options.set_memory_size_options(MemorySizeOptions::Never);
    options.set_number_base(NumberBase::Decimal);
    options.set_signed_immediate_operands(true);
    options.set_use_pseudo_ops(false);
    options.set_show_branch_size(false);
    options.set_branch_leading_zeros(false);
    formatter
}
