//! TensorFlow 1's stacks. A handle is the stack's `max_size`, and the importer adds the list of its
//! items as a last operand and a last result.

use super::lists;
use super::prelude::*;

pub(super) fn rows() -> Vec<Row> {
    vec![
        multi("StackV2", "handle", |node| {
            let items = node.builder().list(None, 0, None);
            Ok(vec![index(node.operand(0)?), items])
        }),
        multi("StackPushV2", "T", push),
        multi("StackPopV2", "elem_type", |node| {
            let element = result_element(node, "elem_type", 0)?;
            let (items, item) =
                lists::pop(
                    node.operand(1)?,
                    |items, last| Ok(items.list_get(last, element, None)),
                )?;
            Ok(vec![item, items])
        }),
        multi("StackCloseV2", "", |_| Ok(Vec::new())),
    ]
}

fn push<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let [bound, item, items] = node.first()?;
    let has_room = bound.less(0) | items.list_length().less(bound);
    node.builder().check(
        has_room,
        "cannot push onto a full stack: its max_size is {}",
        &[bound],
    )?;
    Ok(vec![item, items.list_push(item)])
}
