//! `core.list_set` and `core.list_insert`, with a fast path for what each step of a scan does.
//!
//! The runtime keeps a list whose items are alike as the rows of one buffer. Writing the next row
//! needs no call: see [`layout::LIST_FORM`] for the terms.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, Block, InstBuilder, types};
use tenon_ir::{Op, OpId, Type};
use tenon_runtime::exec::layout;
use tenon_runtime::exec::routines::Routine;

use super::bindings::Binding;
use super::objects::Argument;
use super::{Emitter, Result};
use crate::clif::{Place, Scalar};
use crate::limits::MAX_UNPOLLED_COPY_BYTES;

/// The list, the position and the item.
const ARGUMENTS: [Argument; 3] = [Argument::Object(0), Argument::Index(1), Argument::View(2)];

impl Emitter<'_> {
    pub(super) fn list_write_op(&mut self, id: OpId, routine: Routine) -> Result<()> {
        // The first write to a list always takes the call, which makes the rows.
        let Some(row_bytes) = self.row_bytes(id).filter(|_| self.is_in_while(id)) else {
            return self.routine_op(id, routine, &ARGUMENTS);
        };
        let results = self.func.results(id);
        let slow = self.clif.new_cold_block();
        let merge = self.clif.new_block();
        let fast = self.clif.new_block();
        self.clif.jump(fast, &[]);

        self.clif.enter_scope(fast);
        let list = self.write_next_row(id, row_bytes, slow)?;
        self.clif.jump(merge, &[list]);
        self.clif.leave_scope();

        self.clif.enter_scope(slow);
        self.routine_op(id, routine, &ARGUMENTS)?;
        let list = self.object(results[0])?;
        self.clif.jump(merge, &[list]);
        self.clif.leave_scope();

        self.bind_parameters(merge, results);
        self.clif.switch_to(merge);
        Ok(())
    }

    fn is_in_while(&self, id: OpId) -> bool {
        self.func.ancestors(id).any(|around| *self.func.op(around) == Op::While)
    }

    /// The size of the item, if the types show that all the list's items are like it, and it can be
    /// copied without a poll.
    fn row_bytes(&self, id: OpId) -> Option<i64> {
        let [list, _, item] = self.operands(id);
        let Type::List(list) = self.func.ty(list) else {
            return None;
        };
        let item = self.func.ty(item).as_shaped()?;
        let is_alike = list.element() == Some(item.element())
            && list.item()?.static_shape()? == item.static_shape()?;
        item.static_bytes().filter(|&bytes| is_alike && bytes <= MAX_UNPOLLED_COPY_BYTES)
    }

    /// Writes the item as the list's next row, or goes to `slow` having changed nothing. Gives the
    /// list.
    fn write_next_row(&mut self, id: OpId, row_bytes: i64, slow: Block) -> Result<ir::Value> {
        let [list, position, item] = self.operands(id);
        let list = self.object(list)?;
        let position = self.scalar(position)?;
        let appends = *self.func.op(id) == Op::ListInsert;

        let length_test = if appends { IntCC::Equal } else { IntCC::UnsignedGreaterThan };
        let requirements = [
            (layout::BLOCK_REFERENCES, IntCC::Equal, Scalar::ONE),
            (layout::LIST_FORM, IntCC::Equal, layout::LIST_OF_ROWS.into()),
            (layout::ROWS_MARKS, IntCC::Equal, Scalar::ZERO),
            (layout::ROWS_ROW_SIZE, IntCC::Equal, Scalar::Immediate(row_bytes)),
            (layout::ROWS_WRITTEN, IntCC::Equal, position),
            (layout::ROWS_CAPACITY, IntCC::UnsignedGreaterThan, position),
            (layout::LIST_LENGTH, length_test, position),
        ];
        for (field, test, expected) in requirements {
            let found = self.clif.read_word(list, field);
            let expected = self.clif.word(expected);
            let holds = self.clif.ins().icmp(test, found, expected);
            self.go_on_if(holds, slow);
        }
        let owns_the_row = self.clif.read(types::I8, list, layout::ROWS_OWNS_UNWRITTEN);
        self.go_on_if(owns_the_row, slow);

        let rows = self.clif.read_word(list, layout::ROWS_DATA);
        let row = self.clif.add_scaled(rows.into(), position, row_bytes);
        match self.binding(item)? {
            Binding::Buffer(item) => {
                self.clif.copy(row, item.address, Scalar::Immediate(row_bytes))
            }
            Binding::Numeric(item) => self.clif.store(item, Place::of_element(row, Scalar::ZERO)),
            Binding::PendingMultiply(_) | Binding::Object(_) => return Err(self.misused(item)),
        }
        let count = self.clif.offset(position, 1);
        let count = self.clif.word(count);
        self.clif.write(count, list, layout::ROWS_WRITTEN);
        if appends {
            self.clif.write(count, list, layout::LIST_LENGTH);
        }
        Ok(list)
    }

    fn go_on_if(&mut self, holds: ir::Value, otherwise: Block) {
        let next = self.clif.new_block();
        self.clif.branch(holds, (next, &[]), (otherwise, &[]));
        self.clif.switch_to(next);
    }
}
