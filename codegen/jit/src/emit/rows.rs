//! Writes the next item of a list without a call, which is what each step of a scan does.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, Block, InstBuilder, types};
use tenon_ir::{ElementType, Op, OpId, Type};
use tenon_runtime::exec::layout;

use super::binding::Binding;
use super::{Emitter, Result};
use crate::clif::{Data, Word};

/// Next to the copy of a larger item, a call costs little.
const MAX_ROW_BYTES: i64 = 1024;

impl Emitter<'_> {
    /// `core.list_set` and `core.list_insert`.
    pub(super) fn write_item_op(&mut self, id: OpId) -> Result<()> {
        let Some(size) = self.row_size(id).filter(|_| self.is_in_while) else {
            return self.object_op(id);
        };
        let otherwise = self.builder.new_cold_block();
        let next = self.builder.new_block();
        let results = self.func.results(id);
        let fast = self.builder.new_block();
        self.builder.jump(fast, &[]);

        self.builder.enter_scope(fast, None);
        let list = self.write_next_row(id, size, otherwise)?;
        self.builder.jump(next, &[list]);
        self.builder.leave_scope();

        self.builder.enter_scope(otherwise, None);
        self.object_op(id)?;
        let list = self.send(results, results)?;
        self.builder.jump(next, &list);
        self.builder.leave_scope();

        self.receive(next, results);
        self.builder.switch_to(next);
        Ok(())
    }

    /// The bytes in the item, if the types show that every item of the list is like it.
    fn row_size(&self, id: OpId) -> Option<i64> {
        let operands = self.func.operands(id);
        let (Type::List(list), Some(item)) =
            (self.func.ty(operands[0]), self.func.ty(operands[2]).as_shaped())
        else {
            return None;
        };
        let is_alike = list.element() == Some(item.element())
            && list.item()?.static_shape()? == item.static_shape()?;
        item.static_bytes().filter(|&size| is_alike && size <= MAX_ROW_BYTES)
    }

    fn write_next_row(&mut self, id: OpId, size: i64, otherwise: Block) -> Result<ir::Value> {
        let operands = self.func.operands(id);
        let grows = *self.func.op(id) == Op::ListInsert;
        let list = self.object(operands[0])?;
        let position = self.word(operands[1])?;
        for (field, condition, expected) in [
            (layout::BLOCK_REFERENCES, IntCC::Equal, Word::Known(1)),
            (layout::LIST_FORM, IntCC::Equal, layout::LIST_OF_ROWS.into()),
            (layout::ROWS_MARKS, IntCC::Equal, Word::Known(0)),
            (layout::ROWS_ROW_SIZE, IntCC::Equal, Word::Known(size)),
            (layout::ROWS_WRITTEN, IntCC::Equal, position),
            (layout::ROWS_CAPACITY, IntCC::UnsignedGreaterThan, position),
            (
                layout::LIST_LENGTH,
                if grows { IntCC::Equal } else { IntCC::UnsignedGreaterThan },
                position,
            ),
        ] {
            let found = self.builder.read(types::I64, list, field);
            let expected = self.builder.index(expected);
            let holds = self.builder.ins().icmp(condition, found, expected);
            self.go_on_if(holds, otherwise);
        }
        let owns_the_row = self.builder.read(types::I8, list, layout::ROWS_OWNS_UNWRITTEN);
        self.go_on_if(owns_the_row, otherwise);

        let rows = self.builder.read(types::I64, list, layout::ROWS_DATA);
        let row = self.builder.add_scaled(rows.into(), position, size);
        match self.binding(operands[2])? {
            Binding::Buffer(item) => self.builder.copy(row, item.address, Word::Known(size)),
            _ => {
                let item = self.data(operands[2])?;
                self.builder.store(item, row, &Data::constant(ElementType::I64, 0), Word::Known(0));
            }
        }
        let count = self.builder.offset(position, 1);
        let count = self.builder.index(count);
        self.builder.write(count, list, layout::ROWS_WRITTEN);
        if grows {
            self.builder.write(count, list, layout::LIST_LENGTH);
        }
        Ok(list)
    }

    fn go_on_if(&mut self, holds: ir::Value, otherwise: Block) {
        let next = self.builder.new_block();
        self.builder.branch(holds, (next, &[]), (otherwise, &[]));
        self.builder.switch_to(next);
    }
}
