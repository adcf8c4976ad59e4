//! Moving blocks between space and the channels or the batch, as reshapes around one transpose.

use super::prelude::*;

pub(super) fn rows() -> Vec<Row> {
    vec![
        op("SpaceToDepth", |node| with_channels_last(node, space_to_depth)),
        op("DepthToSpace", |node| with_channels_last(node, depth_to_space)),
        op("SpaceToBatch", |node| by_square_blocks(node, space_to_batch)),
        op("BatchToSpace", |node| by_square_blocks(node, batch_to_space)),
        op("SpaceToBatchND", |node| by_any_blocks(node, space_to_batch)),
        op("BatchToSpaceND", |node| by_any_blocks(node, batch_to_space)),
    ]
}

fn with_channels_last<'b>(
    node: &Node<'b>,
    shuffle: fn(Val<'b>, Val<'b>) -> Result<Val<'b>>,
) -> Result<Val<'b>> {
    let x = node.operand(0)?;
    let block = node.builder().index(node.attr("block_size")?);
    let channels = channel_axis(node, 4)?;
    Ok(shuffle(x.move_axis(channels, 3), block)?.move_axis(3, channels))
}

/// The number of blocks in an extent.
fn blocks_in<'b>(extent: Val<'b>, block: Val<'b>) -> Result<Val<'b>> {
    let divides = block.greater(0) & (extent % block.max(1)).equal(0);
    extent.builder().check(
        divides,
        "an extent of {} is not divisible by a block of {}",
        &[extent, block],
    )?;
    Ok(extent / block)
}

fn space_to_depth<'b>(x: Val<'b>, block: Val<'b>) -> Result<Val<'b>> {
    let [batch, height, width, channels] = dims_of(x, "the input")?;
    let height = blocks_in(height, block)?;
    let width = blocks_in(width, block)?;
    let blocks =
        x.reshape(&[batch, height, block, width, block, channels]).transpose(&[0, 1, 3, 2, 4, 5]);
    Ok(blocks.reshape(&[batch, height, width, block * block * channels]))
}

fn depth_to_space<'b>(x: Val<'b>, block: Val<'b>) -> Result<Val<'b>> {
    let [batch, height, width, channels] = dims_of(x, "the input")?;
    let channels = blocks_in(blocks_in(channels, block)?, block)?;
    let blocks =
        x.reshape(&[batch, height, width, block, block, channels]).transpose(&[0, 1, 3, 2, 4, 5]);
    Ok(blocks.reshape(&[batch, height * block, width * block, channels]))
}

/// Takes a tensor, and for each blocked axis its block and its paddings or crops.
type Shuffle<'b> = fn(Val<'b>, &[Val<'b>], &[(Val<'b>, Val<'b>)]) -> Result<Val<'b>>;

fn by_square_blocks<'b>(node: &Node<'b>, shuffle: Shuffle<'b>) -> Result<Val<'b>> {
    let [x, margins] = node.first()?;
    checked(shuffle, x, &[node.builder().index(node.attr("block_size")?); 2], margins)
}

fn by_any_blocks<'b>(node: &Node<'b>, shuffle: Shuffle<'b>) -> Result<Val<'b>> {
    let [x, blocks, margins] = node.first()?;
    checked(shuffle, x, &blocks.unpack_indices()?, margins)
}

fn checked<'b>(
    shuffle: Shuffle<'b>,
    x: Val<'b>,
    blocks: &[Val<'b>],
    margins: Val<'b>,
) -> Result<Val<'b>> {
    let margins = pairs(margins)?;
    ensure!(
        blocks.len() < x.rank()? && margins.len() == blocks.len(),
        "the blocks do not fit {}",
        x.ty()
    );
    shuffle(x, blocks, &margins)
}

/// The axes `batch, count, block, count, block.., rest..` in the order
/// `block.., batch, count.., rest..`.
fn blocks_first(blocked: usize, rank: usize) -> Vec<usize> {
    let within = (1..=blocked).map(|axis| 2 * axis);
    let between = (1..=blocked).map(|axis| 2 * axis - 1);
    within.chain([0]).chain(between).chain(2 * blocked + 1..rank + blocked).collect()
}

fn space_to_batch<'b>(
    x: Val<'b>,
    blocks: &[Val<'b>],
    paddings: &[(Val<'b>, Val<'b>)],
) -> Result<Val<'b>> {
    let b = x.builder();
    let mut amounts = vec![(b.index(0), b.index(0)); x.rank()?];
    amounts[1..=blocks.len()].copy_from_slice(paddings);
    let x = x.pad(0, &amounts);
    let mut shape = x.dims()?;
    let mut split = vec![shape[0]];
    for (extent, &block) in shape[1..].iter_mut().zip(blocks) {
        *extent = blocks_in(*extent, block)?;
        split.extend([*extent, block]);
    }
    split.extend(&shape[blocks.len() + 1..]);
    shape[0] = shape[0] * b.product(blocks);
    Ok(x.reshape(&split).transpose(&blocks_first(blocks.len(), shape.len())).reshape(&shape))
}

fn batch_to_space<'b>(
    x: Val<'b>,
    blocks: &[Val<'b>],
    crops: &[(Val<'b>, Val<'b>)],
) -> Result<Val<'b>> {
    let mut shape = x.dims()?;
    shape[0] = blocks_in(shape[0], x.builder().product(blocks))?;
    let order = blocks_first(blocks.len(), shape.len());
    let mut inverse = Vec::from_iter(0..order.len());
    inverse.sort_by_key(|&axis| order[axis]);
    let interleaved = x.reshape(&[blocks, &shape].concat()).transpose(&inverse);
    for (extent, &block) in shape[1..].iter_mut().zip(blocks) {
        *extent = *extent * block;
    }
    let mut y = interleaved.reshape(&shape);
    for (axis, &(low, high)) in (1..).zip(crops) {
        y = y.slice(axis, low, y.dim(axis) - low - high, 1);
    }
    Ok(y)
}
