//! How each value of a loop differs from lane to lane, and whether the loop can run in lanes at
//! all.

use rustc_hash::FxHashMap;
use tenon_ir::build::Poly;
use tenon_ir::{Elementwise, Func, Op, OpId, Region, Value};

/// A loop that is known to be shorter than this fills no vector.
const MIN_TRIPS: i64 = 4;
/// Arithmetic on positions can make a slope grow without bound.
const MAX_SLOPE_TERMS: usize = 64;

#[derive(Clone, PartialEq)]
pub(super) enum Spread {
    /// The same in every lane.
    Uniform,
    /// An index or address that grows by this much per lane. It stays a scalar, that of the first
    /// lane.
    Linear(Poly),
    Varying,
}

/// A loop that can be vectorised.
pub(super) struct Lanes<'f> {
    pub func: &'f Func,
    pub id: OpId,
    pub body: Region,
    spreads: FxHashMap<Value, Spread>,
}

impl<'f> Lanes<'f> {
    pub(super) fn of(func: &'f Func, id: OpId) -> Option<Self> {
        let (Op::For { .. }, &[_, _], &[body]) = (func.op(id), func.operands(id), func.regions(id))
        else {
            return None;
        };
        let trips = func.trip_count(id).unwrap_or(i64::MAX);
        let spreads =
            FxHashMap::from_iter([(func.args(body)[0], Spread::Linear(Poly::constant(1)))]);
        let mut lanes = Self { func, id, body, spreads };
        lanes.classify(body)?;
        let saves_calls = trips > 1 && func.ops(body).any(|id| lanes.routine(id).is_some());
        ((trips >= MIN_TRIPS || saves_calls) && lanes.has_independent_lanes()).then_some(lanes)
    }

    pub(super) fn index(&self) -> Value {
        self.func.args(self.body)[0]
    }

    /// Each value that the body yields, and how the loop combines it.
    pub(super) fn yields(&self) -> impl Iterator<Item = (Value, Elementwise)> {
        let combine =
            if let Op::For { combine, .. } = self.func.op(self.id) { &combine[..] } else { &[] };
        self.func
            .yielded(self.body)
            .expect("a loop of a kernel ends in a yield")
            .iter()
            .copied()
            .zip(combine.iter().copied())
    }

    pub(super) fn spread(&self, value: Value) -> &Spread {
        self.spreads.get(&value).unwrap_or(&Spread::Uniform)
    }

    /// The routine that an op calls for each lane.
    pub(super) fn routine(&self, id: OpId) -> Option<Elementwise> {
        let (&Op::Map(function), &[result]) = (self.func.op(id), self.func.results(id)) else {
            return None;
        };
        (*self.spread(result) == Spread::Varying
            && function.is_routine(self.func.ty(result).element()?))
        .then_some(function)
    }

    /// The buffer and the position of a load or store.
    pub(super) fn address(&self, id: OpId) -> Option<[Value; 2]> {
        match (self.func.op(id), self.func.operands(id)) {
            (Op::Load, &[memory, position]) | (Op::Store, &[_, memory, position]) => {
                Some([memory, position])
            }
            _ => None,
        }
    }

    /// The step in memory from one lane to the next; `None` if each lane has a position of its own.
    pub(super) fn stride(&self, address: [Value; 2]) -> Option<Poly> {
        Some(self.slope(address[0])?.plus(&self.slope(address[1])?))
    }

    /// The boolean that a stride is the cast of: such a stride is 1 unless an operand broadcasts.
    pub(super) fn stride_flag(&self, stride: &Poly) -> Option<Value> {
        let (Op::Cast { .. }, &[flag]) = self.func.producer(stride.as_atom()?)? else {
            return None;
        };
        (self.func.ty(flag).element() == Some(tenon_ir::ElementType::Bool)).then_some(flag)
    }

    /// How many loads and stores in a region would go lane by lane.
    pub(super) fn scattered_accesses(&self, region: Region) -> usize {
        let is_dense = |stride: Poly| {
            matches!(stride.as_constant(), Some(0 | 1)) || self.stride_flag(&stride).is_some()
        };
        let addresses = self.func.walk(region).into_iter().filter_map(|id| self.address(id));
        addresses.filter(|&address| !self.stride(address).is_some_and(is_dense)).count()
    }

    fn slope(&self, value: Value) -> Option<Poly> {
        match self.spread(value) {
            Spread::Uniform => Some(Poly::default()),
            Spread::Linear(slope) => Some(slope.clone()),
            Spread::Varying => None,
        }
    }

    fn classify(&mut self, region: Region) -> Option<()> {
        let func = self.func;
        for id in func.ops(region) {
            let operands = func.operands(id);
            let is_uniform =
                operands.iter().all(|&operand| *self.spread(operand) == Spread::Uniform);
            let spread = match func.op(id) {
                Op::For { vector: false, .. } if is_uniform => {
                    self.classify(func.regions(id)[0]).map(|()| Spread::Varying)?
                }
                Op::Yield | Op::Store => continue,
                Op::Check { .. } if is_uniform => continue,
                Op::Advance => Spread::Linear(self.stride([operands[0], operands[1]])?),
                Op::Load => match self.address(id).map(|address| self.stride(address))? {
                    Some(stride) if stride.as_constant() == Some(0) => Spread::Uniform,
                    None if self.slope(operands[0])?.as_constant() != Some(0) => return None,
                    _ => Spread::Varying,
                },
                op if op.is_elementwise() && is_uniform => Spread::Uniform,
                op if op.is_elementwise() => self.elementwise(id, region)?,
                _ => return None,
            };
            self.spreads.extend(func.results(id).iter().map(|&result| (result, spread.clone())));
        }
        Some(())
    }

    fn elementwise(&self, id: OpId, region: Region) -> Option<Spread> {
        let func = self.func;
        let result = self.func.results(id)[0];
        let element = func.ty(result).element()?;
        match *func.op(id) {
            Op::Map(Elementwise::Div | Elementwise::Rem | Elementwise::Pow)
                if !element.is_float() =>
            {
                None
            }
            Op::Map(function) if function.is_routine(element) && region != self.body => None,
            Op::Map(Elementwise::Add | Elementwise::Sub | Elementwise::Mul)
                if func.ty(result).is_index() =>
            {
                Some(self.linear_slope(id).map_or(Spread::Varying, Spread::Linear))
            }
            _ => Some(Spread::Varying),
        }
    }

    /// The slope of index arithmetic on scalars, if it is made of values from outside the loop.
    fn linear_slope(&self, id: OpId) -> Option<Poly> {
        let (func, &[a, b]) = (self.func, self.func.operands(id)) else {
            return None;
        };
        let is_inside = |value: Value| func.is_defined_within(self.body, value);
        let scaled = |slope: Poly, factor: Value| match is_inside(factor)
            || func.constant_int(factor).is_some()
        {
            true => slope.times(&Poly::of(func, factor)),
            false => slope.times(&Poly::atom(factor)),
        };
        let slope = match (func.op(id), self.slope(a)?, self.slope(b)?) {
            (Op::Map(Elementwise::Add), left, right) => left.plus(&right),
            (Op::Map(Elementwise::Sub), left, right) => left.minus(&right),
            (_, left, _) if *self.spread(b) == Spread::Uniform => scaled(left, b),
            (_, _, right) if *self.spread(a) == Spread::Uniform => scaled(right, a),
            _ => return None,
        };
        let is_known_outside =
            slope.terms().count() <= MAX_SLOPE_TERMS && !slope.atoms().any(is_inside);
        is_known_outside.then_some(slope)
    }

    /// Whether each lane writes its own elements, and reads no other element of what the loop
    /// writes.
    fn has_independent_lanes(&self) -> bool {
        let accesses: Vec<_> = self
            .func
            .walk(self.body)
            .into_iter()
            .filter_map(|id| Some((id, self.address(id)?)))
            .collect();
        let mut stores = accesses.iter().filter(|&&(id, _)| *self.func.op(id) == Op::Store);
        stores.all(|&(_, stored)| {
            let is_elsewhere = |other: [Value; 2]| {
                self.func.underlying(other[0]) != self.func.underlying(stored[0])
            };
            self.stride(stored).is_some_and(|stride| stride.as_constant() != Some(0))
                && accesses.iter().all(|&(_, other)| other == stored || is_elsewhere(other))
        })
    }
}
