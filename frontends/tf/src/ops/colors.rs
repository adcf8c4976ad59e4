//! Colour spaces, and adjustments of contrast, hue and saturation. The channels are the last axis.

use super::prelude::*;

pub(super) fn rows() -> Vec<Row> {
    let rows = [
        op("RGBToHSV", |node| convert(node, to_hsv)),
        op("HSVToRGB", |node| convert(node, to_rgb)),
        op("AdjustHue", adjust_hue),
        op("AdjustSaturation", adjust_saturation),
        op("AdjustContrastv2", adjust_contrast),
    ];
    rows.map(|row| row.returns("T=f32").in_compute_type()).into()
}

type Channels<'b> = [Val<'b>; 3];

/// Changes the three channels of each pixel of operand 0.
fn convert<'b>(node: &Node<'b>, change: impl Fn(Channels<'b>) -> Channels<'b>) -> Result<Val<'b>> {
    let b = node.builder();
    let images = node.operand(0)?;
    let last = axis_in(-1, images.rank()?)?;
    let count = images.dim(last);
    b.check(count.equal(3), "expected 3 channels, found {}", &[count])?;
    Ok(b.concat(&change([0, 1, 2].map(|channel| images.slice(last, channel, 1, 1))), last))
}

/// The hue, as a part of a turn, and the least and the greatest channel.
fn hue_and_range([red, green, blue]: Channels) -> Channels {
    let most = red.max(green).max(blue);
    let least = red.min(green).min(blue);
    let range = most - least;
    let unless_red = green.equal(most).select((blue - red) / range + 2, (red - green) / range + 4);
    let sixths = red.equal(most).select((green - blue) / range, unless_red);
    let hue = range.greater(0).select(sixths / 6, 0);
    [hue.less(0).select(hue + 1, hue), least, most]
}

/// How much red, green and blue the pure colour of a hue has.
fn pure_color(hue: Val) -> Channels {
    let distance = |centre: i32| (hue * 6 - centre).abs();
    [distance(3) - 1, 2.0 - distance(2), 2.0 - distance(4)].map(|amount| amount.clamp(0, 1))
}

fn to_hsv(rgb: Channels) -> Channels {
    let [hue, least, most] = hue_and_range(rgb);
    [hue, most.greater(0).select((most - least) / most, 0), most]
}

fn to_rgb([hue, saturation, value]: Channels) -> Channels {
    pure_color(hue).map(|amount| (1.0 - saturation + saturation * amount) * value)
}

fn adjust_hue<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let turn = scalar(node.operand(1)?);
    convert(node, |rgb| {
        let [hue, least, most] = hue_and_range(rgb);
        pure_color((hue + turn).floor_mod(1)).map(|amount| least + (most - least) * amount)
    })
}

fn adjust_saturation<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let factor = scalar(node.operand(1)?);
    convert(node, |rgb| {
        let [hue, saturation, value] = to_hsv(rgb);
        to_rgb([hue, (saturation * factor).clamp(0, 1), value])
    })
}

/// Scales each channel of each image about its mean.
fn adjust_contrast<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [images, factor] = node.first()?;
    let rank = images.rank()?;
    ensure!(rank >= 3, "expected images, found {}", images.ty());
    let mean = images.mean(&[rank - 3, rank - 2], true);
    Ok((images - mean) * scalar(factor) + mean)
}
