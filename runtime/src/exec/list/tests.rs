//! Random edits of lists that share memory, against plain vectors. No compiled code takes part, so
//! Miri can run them.

use tenon_element::ElementType::I64;

use super::List;
use crate::exec::boundary::{export_object, import_result};
use crate::exec::heap::{BlockPool, Budget, Heap};
use crate::exec::object::{BoxedList, Object, OwnedContents};
use crate::exec::tensor::BoxedTensor;
use crate::exec::view::OwnedView;
use crate::host::Controls;

/// What a list must hold.
type Model = Vec<Option<Vec<i64>>>;

/// Long enough for a few items to be lent to the host, and not to be copied whenever shared.
const ITEM_LEN: i64 = 40;

fn assert_holds(list: &List, model: &Model) {
    let items: Model = (0..list.len())
        .map(|position| list.item(position).map(|item| item.elements().to_vec()))
        .collect();
    assert_eq!(&items, model);

    let lengths: Vec<_> = model.iter().flatten().map(Vec::len).collect();
    let are_alike = lengths.iter().all(|&len| len == lengths[0]);
    let witnesses = if are_alike { lengths.len().min(1) } else { 2 };
    assert_eq!(list.witnesses().count(), witnesses);
}

fn assert_joins<'r>(heap: &mut Heap<'r>, list: &List<'r>, model: &Model) {
    let joining = list.concatenation(0, Some(&[ITEM_LEN])).unwrap();
    let joined = list.join(heap, I64, &joining).unwrap();
    let unwritten_len = list.complete_item_shape(Some(&[ITEM_LEN])).unwrap()[0];
    let zeros = vec![0; unwritten_len as usize];
    let items: Vec<_> = model.iter().map(|slot| slot.as_deref().unwrap_or(&zeros)).collect();
    assert_eq!(joined.view().elements::<i64>(), items.concat());
    joined.release(heap);
}

/// Makes one edit to both the list and its model.
fn edit<'r>(
    heap: &mut Heap<'r>,
    list: &mut List<'r>,
    model: &mut Model,
    random: &mut fastrand::Rng,
) {
    let shape = [if random.u8(..20) == 0 { 3 } else { ITEM_LEN }];
    let elements = vec![random.i64(..); shape[0] as usize];
    let mut item = OwnedView::zeros(heap, I64, &shape).unwrap();
    item.elements_mut().copy_from_slice(&elements);

    let position = random.usize(..=model.len());
    let is_slot = position < model.len();
    match random.u8(..20) {
        0..8 if is_slot => {
            list.set(heap, position as i64, item.view()).unwrap();
            model[position] = Some(elements);
        }
        8 if is_slot => {
            list.erase(heap, position as i64).unwrap();
            model.remove(position);
        }
        9 => {
            list.insert(heap, position as i64, item.view()).unwrap();
            model.insert(position, Some(elements));
        }
        10..14 => {
            let len = random.usize(..8);
            list.resize(heap, len as i64).unwrap();
            model.resize(len, None);
        }
        _ => {
            list.insert(heap, model.len() as i64, item.view()).unwrap();
            model.push(Some(elements));
        }
    }
    item.release(heap);
}

fn into_list<'r>(heap: &mut Heap<'r>, object: Object<'r>) -> BoxedList<'r> {
    let OwnedContents::List(list) = object.into_contents(heap) else { panic!("not a list") };
    list
}

fn edit_at_random(heap: &mut Heap, random: &mut fastrand::Rng) {
    let mut model = vec![None; random.usize(..6)];
    let list = List::new(None, model.len() as i64, None).unwrap();
    let mut list = BoxedList::new(heap, list).unwrap();
    // Earlier versions of the list, and items that were read from it. None may ever change.
    let mut versions = Vec::new();
    let mut items = Vec::new();
    for _ in 0..16 {
        if random.u8(..4) == 0 {
            let object = Object::from(list);
            versions.push((into_list(heap, object.retain()), model.clone()));
            list = into_list(heap, object);
        }
        if let Some(item) = list.item(random.usize(..12)) {
            items.push((BoxedTensor::new(heap, &item).unwrap(), item.elements::<i64>().to_vec()));
        }
        let change = |list: &mut _, heap: &mut _| {
            edit(heap, list, &mut model, random);
            Ok(())
        };
        list = list.edit(heap, change).unwrap();
        assert_holds(&list, &model);
    }
    versions.push((list, model));

    for (item, elements) in items {
        assert_eq!(item.view().elements::<i64>(), elements);
        item.release(heap);
    }
    for (list, model) in versions {
        assert_joins(heap, &list, &model);
        let optional = Object::optional(heap, Some(list.into())).unwrap();
        let exported = export_object(heap, optional).unwrap();
        let imported = import_result(heap, &exported).unwrap();
        drop(exported);
        let OwnedContents::Optional(Some(inner)) = imported.into_contents(heap) else {
            panic!("not an optional that holds a value")
        };
        let list = into_list(heap, inner);
        assert_holds(&list, &model);
        list.release(heap);
    }
}

#[test]
fn edits_change_no_other_version_and_leak_nothing() {
    let mut pool = BlockPool::default();
    let seeds = if cfg!(miri) { 12 } else { 500 };
    for seed in 0..seeds {
        Heap::scope(&mut pool, Budget::new(&Controls::new()), |mut heap, _| {
            edit_at_random(&mut heap, &mut fastrand::Rng::with_seed(seed));
            assert!(heap.is_idle(), "seed {seed}");
        });
        pool.end_run();
    }
}
