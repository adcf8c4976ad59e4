//! Stand-ins for the instructions of SSSE3 and SSE4.1, for which Cranelift would call a library.

use cranelift_codegen::ir::{self, InstBuilder, Value, types};
use tenon_ir::Elementwise;

use super::ClifBuilder;

impl ClifBuilder {
    /// `Floor`, `Ceil` or `Round` of a float, or of a vector of them.
    pub(super) fn round_by_addition(&mut self, function: Elementwise, x: Value) -> Value {
        let ty = self.type_of(x);
        let fraction_bits = if ty.lane_type() == types::F32 { 23 } else { 52 };
        // From here on a float has no fraction, so adding it rounds to the nearest even integer.
        let threshold = self.float_constant(ty, (1u64 << fraction_bits) as f64);
        let magnitude = self.ins().fabs(x);
        let shifted = self.ins().fadd(magnitude, threshold);
        let rounded_magnitude = self.ins().fsub(shifted, threshold);
        let nearest = self.with_sign_of(rounded_magnitude, x);

        let one = self.float_constant(ty, 1.0);
        let rounded = if function == Elementwise::Floor {
            let below = self.ins().fsub(nearest, one);
            self.select_if_less([x, nearest], below, nearest)
        } else if function == Elementwise::Ceil {
            // Between -1 and 0 the result is -0, which the addition would lose.
            let above = self.ins().fadd(nearest, one);
            let above = self.with_sign_of(above, x);
            self.select_if_less([nearest, x], above, nearest)
        } else {
            nearest
        };
        // Larger numbers, infinities and NaN stay as they are.
        self.select_if_less([magnitude, threshold], rounded, x)
    }

    /// Picks each byte from those of two registers, by moving the widest lanes that stay whole.
    pub(super) fn shuffle_by_lane(
        &mut self,
        ty: ir::Type,
        sources: [Value; 2],
        pick: impl Fn(usize) -> usize,
    ) -> Value {
        let register_bytes = ty.bytes() as usize;
        let stays_whole = |lanes: &ir::Type| {
            let width = lanes.lane_type().bytes() as usize;
            (0..register_bytes).all(|byte| {
                let first = pick(byte - byte % width);
                first.is_multiple_of(width) && pick(byte) == first + byte % width
            })
        };
        let lanes = [types::I64X2, types::I32X4, types::I16X8]
            .into_iter()
            .find(stays_whole)
            .unwrap_or(types::I8X16);
        let width = lanes.lane_type().bytes() as usize;

        let sources = sources.map(|source| self.bitcast(source, lanes));
        let mut result = sources[0];
        for lane in 0..register_bytes / width {
            let byte = pick(lane * width);
            let source_lane = byte % register_bytes / width;
            let picked = self.ins().extractlane(sources[byte / register_bytes], source_lane as u8);
            result = self.ins().insertlane(result, picked, lane as u8);
        }
        self.bitcast(result, ty)
    }

    /// Sets the sign bit of `value` where that of `signed` is set.
    fn with_sign_of(&mut self, value: Value, signed: Value) -> Value {
        let sign_bit = self.float_constant(self.type_of(value), -0.0);
        let sign = self.ins().band(signed, sign_bit);
        self.ins().bor(value, sign)
    }

    fn float_constant(&mut self, ty: ir::Type, value: f64) -> Value {
        let scalar = if ty.lane_type() == types::F32 {
            self.ins().f32const(value as f32)
        } else {
            self.ins().f64const(value)
        };
        if ty.is_vector() { self.ins().splat(ty, scalar) } else { scalar }
    }
}
