//! Why a tensor passes through memory. The planner records each reason at the test that decided,
//! with the ops at fault, and this module puts it into words.

use tenon_ir::{Diagnostic, Func, Op, OpId};

/// What kept a tensor from being inlined, from sharing a kernel, or from having an epilogue.
///
/// A `consumer` or a `by` reads the tensor. A `kernel` is named by the op whose result it stores.
#[derive(Clone, Copy)]
pub(super) enum Reason {
    Returned,
    NeededWhole { by: OpId },
    ReadFromMemory { by: OpId },
    MergesAxes { by: OpId },
    ReadInInnerRegion { by: OpId },
    SourceIsUpdated { by: OpId },
    Piecewise,

    // Inlining it would repeat work, or make too much code.
    ReadRepeatedly { by: OpId, through: OpId },
    SeveralConsumers([OpId; 2]),
    ReadAtSeveralIndices { consumer: OpId },
    ConsumerIsRecomputed { consumer: OpId, stages: [OpId; 2] },
    TooManyAccesses { count: usize },
    KernelIsFull { kernel: OpId },

    // Inlining it would keep some loop from running on vectors.
    ScatteredNeighbours { by: OpId },
    ReplicatedRow { by: OpId },
    NestedReduction { outer: OpId },
    NoVectorAxis { consumer: OpId },
    FeedsRoutine { routine: OpId },
    ReadByColumns { by: OpId },
    ShortRowsForRoutine { routine: OpId },

    // The kernel of its consumer cannot take it in.
    ConsumerInScalarCode { consumer: OpId, kernel: OpId },
    ConsumerInPiecewise { consumer: OpId, kernel: OpId },
    ConsumerIsEpilogue { consumer: OpId, call: OpId },
    NoSharedAxis { consumer: OpId },
    RowsTooShort { kernel: OpId, length: i64 },
    RowsTooLong { kernel: OpId, length: i64 },
    RowsOfUnknownLength { kernel: OpId },

    // Its consumer cannot be an epilogue.
    TakesNoEpilogue,
    ReadAtOtherIndices { consumer: OpId, through: OpId },
    ConsumerInLargerKernel { consumer: OpId, kernel: OpId },
    OtherElementType { stored_by: OpId },
    TooSmallForEpilogue { consumer: OpId },
}

/// A reason, and whom it is about: the tensor itself, or a view that shares its memory.
#[derive(Clone, Copy)]
pub(super) struct Cause {
    pub reason: Reason,
    view: Option<OpId>,
}

impl From<Reason> for Cause {
    fn from(reason: Reason) -> Self {
        Self { reason, view: None }
    }
}

impl Cause {
    /// The cause for the source of a view that has this one.
    pub(super) fn for_view(self, view: OpId) -> Self {
        Self { view: self.view.or(Some(view)), ..self }
    }

    /// Whether the tensor is a result of the function.
    pub(super) fn is_own_result(self) -> bool {
        matches!(self, Self { reason: Reason::Returned, view: None })
    }
}

/// Why a tensor that was not inlined is not just a row of scratch memory in its consumer's kernel.
#[derive(Clone, Copy)]
pub(super) enum Sharing {
    Refused(Reason),
    /// It is a stage of one kernel, but another reads it too.
    OnlyWith {
        kernel: OpId,
        other_kernel: OpId,
    },
}

/// All that is known of why one op's result is stored.
pub(super) struct Remark {
    id: OpId,
    cause: Cause,
    is_library_call: bool,
    pub sharing: Option<Sharing>,
}

impl Remark {
    pub(super) fn new(id: OpId, cause: impl Into<Cause>) -> Self {
        Self { id, cause: cause.into(), is_library_call: false, sharing: None }
    }

    /// For the result of a library call, with the cause for which it has no epilogue.
    pub(super) fn of_library_call(id: OpId, cause: Cause) -> Self {
        Self { is_library_call: true, ..Self::new(id, cause) }
    }

    pub(super) fn diagnostic(&self, func: &Func) -> Diagnostic {
        let ty = func.ty(func.results(self.id)[0]).without_symbols();
        let mut message = format!("{} -> {ty} is stored", func.op(self.id).name());
        if self.is_library_call {
            message += " by a library kernel, with no epilogue";
        }
        if let Some(view) = self.cause.view {
            message += &format!(", for its view {}", describe(func, view));
        }
        message += &format!(": {}", self.cause.reason.explain(func));
        match self.sharing.filter(|_| self.cause.reason.allows_sharing()) {
            Some(Sharing::Refused(reason)) => {
                message += &format!("; it shares no kernel, since {}", reason.explain(func));
            }
            Some(Sharing::OnlyWith { kernel, other_kernel }) => {
                let [own, other] = [kernel, other_kernel].map(|id| describe(func, id));
                message +=
                    &format!("; it is in the kernel of {own}, but that of {other} reads it too");
            }
            None => {}
        }
        Diagnostic::new(func.loc(self.id), message)
    }
}

impl Reason {
    /// Whether a row of scratch memory might have done, so that there is more to explain.
    fn allows_sharing(self) -> bool {
        !matches!(
            self,
            Self::Returned
                | Self::NeededWhole { .. }
                | Self::ReadFromMemory { .. }
                | Self::ReadInInnerRegion { .. }
                | Self::ShortRowsForRoutine { .. }
        )
    }

    fn explain(self, func: &Func) -> String {
        let name = |id| describe(func, id);
        match self {
            Self::Returned => "it is a result of the function".into(),
            Self::NeededWhole { by } => explain_whole_use(func, by),
            Self::ReadFromMemory { by } => format!("{} reads it from memory", name(by)),
            Self::MergesAxes { by } => {
                format!("{} merges its axes, and so reads it from memory", name(by))
            }
            Self::ReadInInnerRegion { by } => {
                format!("{} reads it from inside a loop or a branch", name(by))
            }
            Self::SourceIsUpdated { by } => {
                format!("it is copied out of a tensor that {} then updates in place", name(by))
            }
            Self::Piecewise => "it is written by loops of its own, piece by piece".into(),

            Self::ReadRepeatedly { by, through } => explain_repetition(func, by, through),
            Self::SeveralConsumers([first, second]) => {
                format!("it is read both by {} and by {}", name(first), name(second))
            }
            Self::ReadAtSeveralIndices { consumer } => {
                format!("one kernel needs it at several indices, for {}", name(consumer))
            }
            Self::ConsumerIsRecomputed { consumer, stages: [first, second] } => format!(
                "its consumer {} is computed both for {} and for {}",
                name(consumer),
                name(first),
                name(second)
            ),
            Self::TooManyAccesses { count } => {
                format!("it is read in {count} ways, and each would need a copy of its code")
            }
            Self::KernelIsFull { kernel } => {
                format!("the kernel of {} would grow too large", name(kernel))
            }

            Self::ScatteredNeighbours { by } => {
                format!("its elements lie far apart, and {} would gather them many times", name(by))
            }
            Self::ReplicatedRow { by } => {
                format!("{} would otherwise get runs too short for a vector", name(by))
            }
            Self::NestedReduction { outer } => {
                format!("inside {}, this reduction could not run on vectors", name(outer))
            }
            Self::NoVectorAxis { consumer } => format!(
                "it reduces columns, and beside {} would have no axis to run on vectors",
                name(consumer)
            ),
            Self::FeedsRoutine { routine } => {
                format!("{} would otherwise get the result of one row at a time", name(routine))
            }
            Self::ReadByColumns { by } => {
                format!("its maths routine takes neighbours, but {} walks columns", name(by))
            }
            Self::ShortRowsForRoutine { routine } => {
                format!("{} runs alone, so as not to get one short row at a time", name(routine))
            }

            Self::ConsumerInScalarCode { consumer, kernel } => {
                format!("{} gives a scalar", describe_within(func, consumer, kernel))
            }
            Self::ConsumerInPiecewise { consumer, kernel } => {
                format!("{} is written piece by piece", describe_within(func, consumer, kernel))
            }
            Self::ConsumerIsEpilogue { consumer, call } => {
                format!("its consumer {} is in the epilogue of {}", name(consumer), name(call))
            }
            Self::NoSharedAxis { consumer } => {
                format!("{} shares no outer loop with it", name(consumer))
            }
            Self::RowsTooShort { kernel, length } => {
                format!("rows of {length} are too short for the kernel of {}", name(kernel))
            }
            Self::RowsTooLong { kernel, length } => {
                format!("rows of {length} would leave the cache in the kernel of {}", name(kernel))
            }
            Self::RowsOfUnknownLength { kernel } => format!(
                "in the kernel of {}, a row would span several axes and have no known length",
                name(kernel)
            ),

            Self::TakesNoEpilogue => "that kernel takes none".into(),
            Self::ReadAtOtherIndices { consumer, through } => format!(
                "{} does not read it element by element",
                describe_within(func, consumer, through)
            ),
            Self::ConsumerInLargerKernel { consumer, kernel } => format!(
                "its consumer {} went into the kernel of {}, which has several stages",
                name(consumer),
                name(kernel)
            ),
            Self::OtherElementType { stored_by } => {
                format!("{} would store another element type in its place", name(stored_by))
            }
            Self::TooSmallForEpilogue { consumer } => {
                format!("on so few elements, {} is quicker as a loop of its own", name(consumer))
            }
        }
    }
}

fn explain_whole_use(func: &Func, user: OpId) -> String {
    match (func.op(user), func.parent_op(func.parent_region(user))) {
        (Op::Yield, Some(holder)) => format!("a region of {} yields it", describe(func, holder)),
        _ => format!("{} needs all of it in memory", describe(func, user)),
    }
}

fn explain_repetition(func: &Func, consumer: OpId, repeater: OpId) -> String {
    let cost = "and would be computed again each time";
    if func.op(repeater).is_view() {
        let [consumer, view] = [consumer, repeater].map(|id| describe(func, id));
        format!("its elements are read more than once, for {consumer} through {view}, {cost}")
    } else {
        format!("its elements may be read more than once, by {}, {cost}", describe(func, repeater))
    }
}

/// Names the op at fault, and the tensor's consumer too if that is another.
fn describe_within(func: &Func, consumer: OpId, at_fault: OpId) -> String {
    if consumer == at_fault {
        return format!("its consumer {}", describe(func, consumer));
    }
    let [consumer, at_fault] = [consumer, at_fault].map(|id| describe(func, id));
    format!("{at_fault}, which is fused with its consumer {consumer},")
}

/// Names an op, and the node or the line that it came from: `core.add of "sum" (onnx.Add)`.
fn describe(func: &Func, id: OpId) -> String {
    let op = func.op(id).name();
    let loc = func.loc(id);
    let node = loc.node().filter(|node| !node.is_empty());
    match (node, loc.source_op().map(str::escape_debug), loc.position()) {
        (Some(node), Some(source), _) => format!("{op} of {node:?} ({source})"),
        (Some(node), None, _) => format!("{op} of {node:?}"),
        (None, _, Some((_, line, _))) => format!("{op} at line {line}"),
        (None, Some(source), None) => format!("{op} of {source}"),
        (None, None, None) => op.to_owned(),
    }
}
