//! The counted objects: boxed tensors, lists and optionals. Each is the payload of a block.
#![allow(unsafe_code)]

use super::Result;
use super::heap::{Block, Heap, Kind};
use super::list::List;
use super::view::View;
use crate::host::Tensor;

/// Boxing a tensor takes about as long as copying this many bytes.
const BOXING_WORK: usize = 512;

/// What a block holds, for as long as the block is live.
pub(super) enum Object<'a> {
    /// Elements, which only a view gives a meaning.
    Memory,
    Foreign(&'a Tensor<'static>),
    Tensor(&'a View),
    List(&'a List),
    Optional(Option<Block>),
}

impl Block {
    #[inline]
    pub fn object<'a>(self) -> Object<'a> {
        // SAFETY: the kind says what the payload is.
        unsafe {
            match self.kind() {
                Kind::Bytes | Kind::Lasting => Object::Memory,
                Kind::Foreign => Object::Foreign(&*self.payload()),
                Kind::Tensor => Object::Tensor(&*self.payload()),
                Kind::List => Object::List(&*self.payload()),
                Kind::Optional => Object::Optional(*self.payload()),
            }
        }
    }

    /// The view of a boxed tensor.
    #[inline]
    pub fn view<'a>(self) -> &'a View {
        let Object::Tensor(view) = self.object() else {
            unreachable!("the block is not a boxed tensor")
        };
        view
    }

    /// Takes the view and its reference out of a box that is about to be released for the last
    /// time.
    pub fn take_view(self) -> View {
        let view = *self.view();
        // SAFETY: the block is a boxed tensor that nothing else will read.
        unsafe { (*self.payload::<View>()).owner = None };
        view
    }

    #[inline]
    pub fn list<'a>(self) -> &'a List {
        let Object::List(list) = self.object() else { unreachable!("the block is not a list") };
        list
    }
}

impl Heap {
    /// Gives up one reference.
    #[inline]
    pub fn release(&mut self, block: Option<Block>) {
        let Some(block) = block.filter(|block| block.forget()) else {
            return;
        };
        if block.kind() != Kind::Bytes {
            self.release_contents(block);
        }
        self.free(block);
    }

    fn release_contents(&mut self, block: Block) {
        match block.object() {
            Object::Memory | Object::Foreign(_) => {}
            Object::Tensor(view) => self.release(view.owner),
            Object::List(list) => list.release_items(self),
            Object::Optional(inner) => self.release(inner),
        }
    }

    /// Boxes a tensor, to whose memory the box takes a reference of its own.
    pub fn box_tensor(&mut self, view: &View) -> Result<Block> {
        self.spend(BOXING_WORK)?;
        let kept = self.keep(view)?;
        let block = self.allocate(size_of::<View>() + size_of_val(view.shape()), Kind::Tensor)?;
        let extents = block.payload::<View>().wrapping_add(1).cast::<i64>();
        // SAFETY: the payload has room for the view and, after it, for the extents.
        unsafe {
            extents.copy_from_nonoverlapping(view.extents, view.rank);
            block.payload::<View>().write(View { extents, ..kept });
        }
        Ok(block)
    }

    pub fn box_list(&mut self, list: List) -> Result<Block> {
        self.place(list, Kind::List, 0)
    }

    /// Takes over the reference to `inner`.
    pub fn box_optional(&mut self, inner: Option<Block>) -> Result<Block> {
        self.place(inner, Kind::Optional, 0)
    }

    /// A block that keeps a host tensor alive, whose elements count as memory in use.
    pub fn adopt(&mut self, tensor: Tensor<'static>) -> Result<Block> {
        let size = tensor.bytes().len();
        self.place(tensor, Kind::Foreign, size)
    }

    /// The list of a block that nothing else refers to, in exchange for a reference to one that may
    /// be shared.
    #[inline(always)]
    pub fn own_list<'a>(&mut self, block: Block) -> Result<(Block, &'a mut List)> {
        let block = if block.is_shared() { self.fork_list(block)? } else { block };
        // SAFETY: the block is a list, and this is the only reference to it.
        Ok((block, unsafe { &mut *block.payload() }))
    }

    #[inline(never)]
    fn fork_list(&mut self, block: Block) -> Result<Block> {
        // SAFETY: the block is a list, and no routine is in the middle of reading it.
        let copy = unsafe { &mut *block.payload::<List>() }.fork(self)?;
        self.release(Some(block));
        self.box_list(copy)
    }

    fn place<T>(&mut self, payload: T, kind: Kind, held_elsewhere: usize) -> Result<Block> {
        let block = self.allocate(size_of::<T>(), kind)?;
        // SAFETY: the payload is aligned and has room.
        unsafe { block.payload::<T>().write(payload) };
        self.charge(block, held_elsewhere);
        Ok(block)
    }
}
