//! Addresses, loads and stores.

use tenon_ir::{Diagnostic, ElementType, OpId, Value};

use super::{Binding, Emitter, Parts, Result, Slot, Stage};
use crate::x86::{Shape, Simd, Vector, Word};

/// Where the lanes of a vector are in memory.
enum Lanes {
    /// `stride` bytes apart, from the address `next` on.
    Strided { next: Word, stride: Word },
    /// Each at its own position in the buffer at `start`.
    Scattered { start: Word, positions: Parts, size: usize },
}

impl Lanes {
    /// The address of one lane of a part. It must be asked for each in turn.
    fn place(&mut self, simd: &mut Simd, active: Option<Vector>, part: usize, lane: usize) -> Word {
        match self {
            Self::Strided { next, stride } => {
                let following = match stride.as_constant() {
                    Some(bytes) => next.plus(bytes),
                    None => simd.next_place(next, stride),
                };
                std::mem::replace(next, following)
            }
            Self::Scattered { start, positions, size } => {
                if lane == 0 {
                    simd.begin_gather(positions[part], active);
                }
                let position = simd.gathered_position(positions[part].element, lane);
                start.plus_scaled(&position, *size as i64)
            }
        }
    }

    /// The address of a part's first lane and the stride in elements, if that is a constant.
    fn regular(&self, stage: Stage, part: usize, size: usize) -> Option<(Word, i64)> {
        let Self::Strided { next, stride } = self else {
            return None;
        };
        let first = next.plus_scaled(stride, (part * stage.shape.lanes) as i64);
        Some((first, stride.as_constant()? / size as i64))
    }
}

impl Emitter<'_> {
    pub(super) fn slot_op(&mut self, id: OpId, offset: Option<usize>) -> Result<Binding> {
        let Some(offset) = offset else {
            let message = "cannot compile 'loop.slot': run 'layout-frames' first";
            return Err(Diagnostic::new(self.func.loc(id), message));
        };
        Ok(Binding::Word(self.passed(Slot::Frame).plus(offset as i64)))
    }

    pub(super) fn element_place(&mut self, buffer: Value, position: Value) -> Word {
        let size = self.element_of(buffer).size();
        self.word(buffer).plus_scaled(&self.word(position), size as i64)
    }

    pub(super) fn load_op(&mut self, id: OpId) -> Binding {
        let operands = self.func.operands(id);
        let result = self.func.results(id)[0];
        let element = self.element_of(result);
        if !self.is_vector(result) {
            let place = self.element_place(operands[0], operands[1]);
            return if element.is_float() {
                Binding::Float(self.code.simd(Shape::SCALAR).load(element, &place, None))
            } else {
                Binding::Word(self.code.load_word(element, &place))
            };
        }

        let stage = self.stage();
        let active = self.active();
        let mut lanes = self.lanes(operands);
        let size = element.size();
        let is_look_up = self.func.is_byte_look_up(id);
        let mut simd = self.simd();
        if let Lanes::Scattered { start, positions, .. } = &lanes
            && is_look_up
            && simd.can_look_up(positions.len())
        {
            let found = simd.look_up(start, positions);
            return Binding::Vector(found.iter().map(|x| x.reinterpreted(element)).collect());
        }
        let mut parts = Parts::new();
        for part in 0..stage.parts {
            parts.push(match lanes.regular(stage, part, size) {
                Some((first, 1)) => simd.load(element, &first, active),
                Some((first, stride)) if simd.loads_by_windows(element, stride) => {
                    simd.load_strided(element, &first, stride)
                }
                _ => simd.load_lanes(element, |simd, lane| lanes.place(simd, active, part, lane)),
            });
        }
        Binding::Vector(parts)
    }

    pub(super) fn store_op(&mut self, operands: &[Value]) {
        let x = operands[0];
        if !self.is_vector(x) {
            let place = self.element_place(operands[1], operands[2]);
            return self.store_scalar(x, &place);
        }

        let stage = self.stage();
        let active = self.active();
        let mut lanes = self.lanes(&operands[1..]);
        let element = self.element_of(x);
        for (part, vector) in self.parts(x).into_iter().enumerate() {
            let mut simd = self.simd();
            match lanes.regular(stage, part, element.size()) {
                Some((first, 1)) if vector.element != element => {
                    self.store_widened(vector, element, &first)
                }
                Some((first, 1)) => simd.store(vector, &first, active),
                Some((first, stride)) if simd.stores_by_windows(element, stride) => {
                    simd.store_strided(vector, &first, stride);
                }
                _ => simd.store_lanes(vector, |simd, lane| lanes.place(simd, active, part, lane)),
            }
        }
    }

    /// Casts one part of a vector to elements that may take two registers, and stores them.
    fn store_widened(&mut self, x: Vector, to: ElementType, first: &Word) {
        let stage = self.stage();
        let lanes = stage.shape.lanes.min(self.code.isa.register_bytes() / to.size());
        let mut halves = vec![x];
        if lanes < stage.shape.lanes {
            halves.push(self.simd().upper_half(x));
        }
        let mut simd = self.code.simd(Shape { lanes, widest_bytes: to.size() });
        for (number, half) in halves.into_iter().enumerate() {
            let start = (number * lanes) as i64;
            let active =
                stage.active_count.map(|count| simd.first_lanes(&Word::from(count).plus(-start)));
            let widened = simd.cast(half, to);
            simd.store(widened, &first.plus(start * to.size() as i64), active);
        }
    }

    pub(super) fn store_scalar(&mut self, x: Value, place: &Word) {
        match self.binding(x) {
            Binding::Word(word) => self.code.store_word(&word, place, self.element_of(x).size()),
            Binding::Float(scalar) => self.code.simd(Shape::SCALAR).store(scalar, place, None),
            Binding::Vector(_) => unreachable!("it is a scalar"),
        }
    }

    /// The lanes that the operands `(buffer, position, [stride])` stand for.
    fn lanes(&mut self, operands: &[Value]) -> Lanes {
        let size = self.element_of(operands[0]).size();
        match *operands {
            [buffer, position, stride] => Lanes::Strided {
                next: self.element_place(buffer, position),
                stride: self.word(stride).times(size as i64),
            },
            _ => Lanes::Scattered {
                start: self.word(operands[0]),
                positions: self.parts(operands[1]),
                size,
            },
        }
    }
}
