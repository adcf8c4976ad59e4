//! The vector instructions, as Intel's manual encodes them.
//!
//! An array has one instruction for each size of element, smallest first: of 1, 2, 4 and 8 bytes
//! for integers, and of 4 and 8 for floats.

use self::Map::{X0F, X0F3A, X0F38};
use self::Prefix::{NP, X66, XF2, XF3};
use self::Width::{EvexW1, W0, W1};

/// All that encodes an instruction, but for its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Opcode {
    pub mnemonic: &'static str,
    pub prefix: Prefix,
    pub map: Map,
    pub byte: u8,
    pub width: Width,
    pub form: Form,
}

/// The values are those of the field `pp`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Prefix {
    NP,
    X66,
    XF3,
    XF2,
}

/// The values are those of the field `mm`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Map {
    X0F = 1,
    X0F38,
    X0F3A,
}

/// The bit `W`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Width {
    W0,
    W1,
    /// It is set in the EVEX form only.
    EvexW1,
}

/// What an instruction does with its fields `reg`, `vvvv` and `rm`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Form {
    /// `reg = f(vvvv, rm)`, or `f(rm)`.
    Plain,
    /// The same, where the two sources may change places.
    Commutative,
    /// As `Plain`, and the lanes that a mask leaves out become zero.
    Zeroing,
    /// `rm = f(reg)`.
    Outward,
    /// As `Plain`, but `rm` cannot be memory.
    FromRegister,
    /// As `Plain`, on mask registers. Even AVX-512 encodes it with VEX.
    OnMasks,
    /// As `Outward`, from a mask register.
    FromMask,
}

const fn op(mnemonic: &'static str, prefix: Prefix, map: Map, byte: u8, width: Width) -> Opcode {
    Opcode { mnemonic, prefix, map, byte, width, form: Form::Plain }
}

impl Opcode {
    const fn with(self, form: Form) -> Self {
        Self { form, ..self }
    }

    const fn commutative(self) -> Self {
        self.with(Form::Commutative)
    }

    const fn outward(self) -> Self {
        self.with(Form::Outward)
    }
}

const fn each<const N: usize>(form: Form, mut opcodes: [Opcode; N]) -> [Opcode; N] {
    let mut index = 0;
    while index < N {
        opcodes[index].form = form;
        index += 1;
    }
    opcodes
}

/// The arithmetic of SSE, in which a prefix tells `f64` from `f32`.
const fn floats([single, double]: [&'static str; 2], byte: u8) -> [Opcode; 2] {
    [op(single, NP, X0F, byte, W0), op(double, X66, X0F, byte, EvexW1)]
}

/// A later instruction, in which `W` tells elements of 8 bytes from those of 4.
const fn by_w([narrow, wide]: [&'static str; 2], map: Map, byte: u8) -> [Opcode; 2] {
    [op(narrow, X66, map, byte, W0), op(wide, X66, map, byte, W1)]
}

/// An instruction on integers, given as the mnemonic, the map and the byte of each size.
const fn integers([b, w, d, q]: [(&'static str, Map, u8); 4]) -> [Opcode; 4] {
    [
        op(b.0, X66, b.1, b.2, W0),
        op(w.0, X66, w.1, w.2, W0),
        op(d.0, X66, d.1, d.2, W0),
        op(q.0, X66, q.1, q.2, EvexW1),
    ]
}

/// An instruction of AVX-512 on integers, with one byte for the two smaller sizes and one for the
/// two larger.
const fn paired([b, w, d, q]: [&'static str; 4], map: Map, [small, large]: [u8; 2]) -> [Opcode; 4] {
    let [b, w] = by_w([b, w], map, small);
    let [d, q] = by_w([d, q], map, large);
    [b, w, d, q]
}

// Moves.

pub(super) const MOVE: Opcode = op("vmovaps", NP, X0F, 0x28, W0);
pub(super) const LOAD: Opcode = op("vmovups", NP, X0F, 0x10, W0);
pub(super) const STORE: Opcode = op("vmovups", NP, X0F, 0x11, W0).outward();
/// From a general register, or from memory. The other lanes become zero.
pub(super) const INTO_FIRST_LANE: [Opcode; 2] = by_w(["vmovd", "vmovq"], X0F, 0x6e);
pub(super) const FROM_FIRST_LANE: [Opcode; 2] =
    each(Form::Outward, by_w(["vmovd", "vmovq"], X0F, 0x7e));
pub(super) const INSERT_LANE: [Opcode; 4] = [
    op("vpinsrb", X66, X0F3A, 0x20, W0),
    op("vpinsrw", X66, X0F, 0xc4, W0),
    op("vpinsrd", X66, X0F3A, 0x22, W0),
    op("vpinsrq", X66, X0F3A, 0x22, W1),
];
pub(super) const EXTRACT_LANE: [Opcode; 4] = [
    op("vpextrb", X66, X0F3A, 0x14, W0).outward(),
    op("vpextrw", X66, X0F3A, 0x15, W0).outward(),
    op("vpextrd", X66, X0F3A, 0x16, W0).outward(),
    op("vpextrq", X66, X0F3A, 0x16, W1).outward(),
];
pub(super) const BROADCAST: [Opcode; 4] = integers([
    ("vpbroadcastb", X0F38, 0x78),
    ("vpbroadcastw", X0F38, 0x79),
    ("vbroadcastss", X0F38, 0x18),
    ("vpbroadcastq", X0F38, 0x59),
]);
/// Within each 16 bytes.
pub(super) const SHUFFLE_BYTES: Opcode = op("vpshufb", X66, X0F38, 0x00, W0);
/// Of 4-byte lanes, across a register of 32 bytes or more. The pattern is the first source.
pub(super) const PERMUTE: Opcode = op("vpermps", X66, X0F38, 0x16, W0);
pub(super) const ROTATE_BYTES: Opcode = op("vpalignr", X66, X0F3A, 0x0f, W0);

// Bits.

pub(super) const AND: Opcode = op("vandps", NP, X0F, 0x54, W0).commutative();
pub(super) const OR: Opcode = op("vorps", NP, X0F, 0x56, W0).commutative();
pub(super) const XOR: Opcode = op("vxorps", NP, X0F, 0x57, W0).commutative();
pub(super) const SHIFT_LEFT: [Opcode; 2] = by_w(["vpsllvd", "vpsllvq"], X0F38, 0x47);
pub(super) const SHIFT_RIGHT: [Opcode; 2] = by_w(["vpsrlvd", "vpsrlvq"], X0F38, 0x45);
pub(super) const SHIFT_RIGHT_SIGNED: [Opcode; 2] = by_w(["vpsravd", "vpsravq"], X0F38, 0x46);

// Floats.

pub(super) const SQRT: [Opcode; 2] = floats(["vsqrtps", "vsqrtpd"], 0x51);
pub(super) const FLOAT_ADD: [Opcode; 2] =
    each(Form::Commutative, floats(["vaddps", "vaddpd"], 0x58));
pub(super) const FLOAT_MUL: [Opcode; 2] =
    each(Form::Commutative, floats(["vmulps", "vmulpd"], 0x59));
pub(super) const FLOAT_SUB: [Opcode; 2] = floats(["vsubps", "vsubpd"], 0x5c);
pub(super) const FLOAT_DIV: [Opcode; 2] = floats(["vdivps", "vdivpd"], 0x5e);
/// If either source is NaN, this and [`FLOAT_MAX`] give the second.
pub(super) const FLOAT_MIN: [Opcode; 2] = floats(["vminps", "vminpd"], 0x5d);
pub(super) const FLOAT_MAX: [Opcode; 2] = floats(["vmaxps", "vmaxpd"], 0x5f);
pub(super) const FLOAT_COMPARE: [Opcode; 2] = floats(["vcmpps", "vcmppd"], 0xc2);
/// `reg = reg * rm + vvvv`.
pub(super) const FMA_132: [Opcode; 2] = by_w(["vfmadd132ps", "vfmadd132pd"], X0F38, 0x98);
/// `reg = vvvv * reg + rm`.
pub(super) const FMA_213: [Opcode; 2] = by_w(["vfmadd213ps", "vfmadd213pd"], X0F38, 0xa8);
/// `reg = vvvv * rm + reg`.
pub(super) const FMA_231: [Opcode; 2] = by_w(["vfmadd231ps", "vfmadd231pd"], X0F38, 0xb8);

// Integers. Only AVX-512 has the absolute value, the minimum and the maximum of 8 bytes.

pub(super) const ADD: [Opcode; 4] = each(
    Form::Commutative,
    integers([
        ("vpaddb", X0F, 0xfc),
        ("vpaddw", X0F, 0xfd),
        ("vpaddd", X0F, 0xfe),
        ("vpaddq", X0F, 0xd4),
    ]),
);
pub(super) const SUB: [Opcode; 4] = integers([
    ("vpsubb", X0F, 0xf8),
    ("vpsubw", X0F, 0xf9),
    ("vpsubd", X0F, 0xfa),
    ("vpsubq", X0F, 0xfb),
]);
/// Of 2, 4 and 8 bytes.
pub(super) const MUL: [Opcode; 3] = [
    op("vpmullw", X66, X0F, 0xd5, W0).commutative(),
    op("vpmulld", X66, X0F38, 0x40, W0).commutative(),
    op("vpmullq", X66, X0F38, 0x40, W1).commutative(),
];
/// The whole product of the lower halves of 8-byte lanes.
pub(super) const MUL_LOWER_HALVES: Opcode = op("vpmuludq", X66, X0F, 0xf4, EvexW1).commutative();
pub(super) const ABS: [Opcode; 4] = integers([
    ("vpabsb", X0F38, 0x1c),
    ("vpabsw", X0F38, 0x1d),
    ("vpabsd", X0F38, 0x1e),
    ("vpabsq", X0F38, 0x1f),
]);
pub(super) const SIGNED_MIN: [Opcode; 4] = each(
    Form::Commutative,
    integers([
        ("vpminsb", X0F38, 0x38),
        ("vpminsw", X0F, 0xea),
        ("vpminsd", X0F38, 0x39),
        ("vpminsq", X0F38, 0x39),
    ]),
);
pub(super) const SIGNED_MAX: [Opcode; 4] = each(
    Form::Commutative,
    integers([
        ("vpmaxsb", X0F38, 0x3c),
        ("vpmaxsw", X0F, 0xee),
        ("vpmaxsd", X0F38, 0x3d),
        ("vpmaxsq", X0F38, 0x3d),
    ]),
);
pub(super) const UNSIGNED_MIN: [Opcode; 4] = each(
    Form::Commutative,
    integers([
        ("vpminub", X0F, 0xda),
        ("vpminuw", X0F38, 0x3a),
        ("vpminud", X0F38, 0x3b),
        ("vpminuq", X0F38, 0x3b),
    ]),
);
pub(super) const UNSIGNED_MAX: [Opcode; 4] = each(
    Form::Commutative,
    integers([
        ("vpmaxub", X0F, 0xde),
        ("vpmaxuw", X0F38, 0x3e),
        ("vpmaxud", X0F38, 0x3f),
        ("vpmaxuq", X0F38, 0x3f),
    ]),
);

// Conversions. Those between two sizes of integers are in the order of `SIZE_PAIRS`.

pub(super) const SIZE_PAIRS: [[usize; 2]; 6] = [[1, 2], [1, 4], [1, 8], [2, 4], [2, 8], [4, 8]];

/// Six instructions that follow each other in the map.
const fn resizing(mnemonics: [&'static str; 6], prefix: Prefix, first: u8) -> [Opcode; 6] {
    let mut opcodes = [op("", prefix, X0F38, first, W0); 6];
    let mut index = 0;
    while index < opcodes.len() {
        opcodes[index].mnemonic = mnemonics[index];
        opcodes[index].byte += index as u8;
        index += 1;
    }
    opcodes
}

pub(super) const SIGN_EXTEND: [Opcode; 6] = resizing(
    ["vpmovsxbw", "vpmovsxbd", "vpmovsxbq", "vpmovsxwd", "vpmovsxwq", "vpmovsxdq"],
    X66,
    0x20,
);
pub(super) const ZERO_EXTEND: [Opcode; 6] = resizing(
    ["vpmovzxbw", "vpmovzxbd", "vpmovzxbq", "vpmovzxwd", "vpmovzxwq", "vpmovzxdq"],
    X66,
    0x30,
);
pub(super) const F16_TO_F32: Opcode = op("vcvtph2ps", X66, X0F38, 0x13, W0);
pub(super) const F32_TO_F16: Opcode = op("vcvtps2ph", X66, X0F3A, 0x1d, W0).outward();
/// By the type of the source.
pub(super) const TO_OTHER_FLOAT: [Opcode; 2] = floats(["vcvtps2pd", "vcvtpd2ps"], 0x5a);
/// This and the next seven are by the type of the float. AVX2 has only those of `i32`.
pub(super) const FROM_I32: [Opcode; 2] =
    [op("vcvtdq2ps", NP, X0F, 0x5b, W0), op("vcvtdq2pd", XF3, X0F, 0xe6, W0)];
pub(super) const FROM_I64: [Opcode; 2] =
    [op("vcvtqq2ps", NP, X0F, 0x5b, W1), op("vcvtqq2pd", XF3, X0F, 0xe6, W1)];
pub(super) const FROM_U32: [Opcode; 2] =
    [op("vcvtudq2ps", XF2, X0F, 0x7a, W0), op("vcvtudq2pd", XF3, X0F, 0x7a, W0)];
pub(super) const FROM_U64: [Opcode; 2] =
    [op("vcvtuqq2ps", XF2, X0F, 0x7a, W1), op("vcvtuqq2pd", XF3, X0F, 0x7a, W1)];
pub(super) const TO_I32: [Opcode; 2] =
    [op("vcvttps2dq", XF3, X0F, 0x5b, W0), op("vcvttpd2dq", X66, X0F, 0xe6, EvexW1)];
pub(super) const TO_NEAREST_I32: [Opcode; 2] =
    [op("vcvtps2dq", X66, X0F, 0x5b, W0), op("vcvtpd2dq", XF2, X0F, 0xe6, EvexW1)];
pub(super) const TO_I64: [Opcode; 2] = by_w(["vcvttps2qq", "vcvttpd2qq"], X0F, 0x7a);
pub(super) const TO_U32: [Opcode; 2] =
    [op("vcvttps2udq", NP, X0F, 0x78, W0), op("vcvttpd2udq", NP, X0F, 0x78, W1)];
pub(super) const TO_U64: [Opcode; 2] = by_w(["vcvttps2uqq", "vcvttpd2uqq"], X0F, 0x78);

/// What only AVX2 uses, mostly because its masks are vectors.
pub(super) mod avx2 {
    use super::*;

    pub const ROUND: [Opcode; 2] =
        [op("vroundps", X66, X0F3A, 0x08, W0), op("vroundpd", X66, X0F3A, 0x09, W0)];
    pub const BROADCAST_HALF: Opcode = op("vbroadcasti128", X66, X0F38, 0x5a, W0);
    pub const INSERT_HALF: Opcode = op("vinserti128", X66, X0F3A, 0x38, W0);
    pub const EXTRACT_HALF: Opcode = op("vextracti128", X66, X0F3A, 0x39, W0).outward();
    pub const MASK_TO_BITS: Opcode = op("vpmovmskb", X66, X0F, 0xd7, W0).with(Form::FromRegister);
    /// Of 2, 4 and 8 bytes.
    pub const INTERLEAVE_LOW: [Opcode; 3] = [
        op("vpunpcklwd", X66, X0F, 0x61, W0),
        op("vpunpckldq", X66, X0F, 0x62, W0),
        op("vpunpcklqdq", X66, X0F, 0x6c, W0),
    ];
    pub const EQUAL: [Opcode; 4] = each(
        Form::Commutative,
        integers([
            ("vpcmpeqb", X0F, 0x74),
            ("vpcmpeqw", X0F, 0x75),
            ("vpcmpeqd", X0F, 0x76),
            ("vpcmpeqq", X0F38, 0x29),
        ]),
    );
    pub const SIGNED_GREATER: [Opcode; 4] = integers([
        ("vpcmpgtb", X0F, 0x64),
        ("vpcmpgtw", X0F, 0x65),
        ("vpcmpgtd", X0F, 0x66),
        ("vpcmpgtq", X0F38, 0x37),
    ]);
    /// There is none for 2 bytes, but that of single bytes does the same with a whole mask.
    pub const BLEND: [Opcode; 4] = integers([
        ("vpblendvb", X0F3A, 0x4c),
        ("vpblendvb", X0F3A, 0x4c),
        ("vblendvps", X0F3A, 0x4a),
        ("vblendvpd", X0F3A, 0x4b),
    ]);
    pub const MASKED_LOAD: [Opcode; 2] =
        [op("vmaskmovps", X66, X0F38, 0x2c, W0), op("vmaskmovpd", X66, X0F38, 0x2d, W0)];
    pub const MASKED_STORE: [Opcode; 2] = [
        op("vmaskmovps", X66, X0F38, 0x2e, W0).outward(),
        op("vmaskmovpd", X66, X0F38, 0x2f, W0).outward(),
    ];
}

/// What only AVX-512 has.
pub(super) mod avx512 {
    use super::*;

    pub const ROUND: [Opcode; 2] =
        [op("vrndscaleps", X66, X0F3A, 0x08, W0), op("vrndscalepd", X66, X0F3A, 0x09, W1)];
    pub const LDEXP: [Opcode; 2] = by_w(["vscalefps", "vscalefpd"], X0F38, 0x2c);
    pub const BROADCAST_QUARTER: Opcode = op("vbroadcasti32x4", X66, X0F38, 0x5a, W0);
    /// Of 16 and of 32 bytes.
    pub const INSERT_PART: [Opcode; 2] =
        [op("vinserti32x4", X66, X0F3A, 0x38, W0), op("vinserti64x4", X66, X0F3A, 0x3a, W1)];
    pub const EXTRACT_PART: [Opcode; 2] = [
        op("vextracti32x4", X66, X0F3A, 0x39, W0).outward(),
        op("vextracti64x4", X66, X0F3A, 0x3b, W1).outward(),
    ];
    pub const TRUNCATE: [Opcode; 6] = each(
        Form::Outward,
        resizing(["vpmovwb", "vpmovdb", "vpmovqb", "vpmovdw", "vpmovqw", "vpmovqd"], XF3, 0x30),
    );
    pub const SIGNED_COMPARE: [Opcode; 4] =
        paired(["vpcmpb", "vpcmpw", "vpcmpd", "vpcmpq"], X0F3A, [0x3f, 0x1f]);
    pub const UNSIGNED_COMPARE: [Opcode; 4] =
        paired(["vpcmpub", "vpcmpuw", "vpcmpud", "vpcmpuq"], X0F3A, [0x3e, 0x1e]);
    pub const BLEND: [Opcode; 4] =
        paired(["vpblendmb", "vpblendmw", "vblendmps", "vblendmpd"], X0F38, [0x66, 0x65]);
    pub const MASKED_LOAD: [Opcode; 4] = each(Form::Zeroing, masked_moves(0x6f));
    pub const MASKED_STORE: [Opcode; 4] = each(Form::Outward, masked_moves(0x7f));

    pub const MASK_AND: Opcode = op("kandq", NP, X0F, 0x41, W1).with(Form::OnMasks);
    pub const MASK_OR: Opcode = op("korq", NP, X0F, 0x45, W1).with(Form::OnMasks);
    pub const MASK_XOR: Opcode = op("kxorq", NP, X0F, 0x47, W1).with(Form::OnMasks);
    pub const MASK_NOT: Opcode = op("knotq", NP, X0F, 0x44, W1).with(Form::OnMasks);
    pub const MASK_MOVE: Opcode = op("kmovq", NP, X0F, 0x90, W1).with(Form::OnMasks);
    pub const MASK_TO_BITS: Opcode = op("kmovq", XF2, X0F, 0x93, W1).with(Form::OnMasks);
    pub const MASK_STORE: Opcode = op("kmovq", NP, X0F, 0x91, W1).with(Form::FromMask);

    const fn masked_moves(byte: u8) -> [Opcode; 4] {
        [
            op("vmovdqu8", XF2, X0F, byte, W0),
            op("vmovdqu16", XF2, X0F, byte, W1),
            op("vmovdqu32", XF3, X0F, byte, W0),
            op("vmovdqu64", XF3, X0F, byte, W1),
        ]
    }
}

/// The instruction of an array for a size of element. The last of each array is for 8 bytes.
pub(super) fn sized<const N: usize>(opcodes: [Opcode; N], element_bytes: usize) -> Opcode {
    let halvings = (8 / element_bytes).ilog2() as usize;
    opcodes[N - 1 - halvings]
}
