//! The random ops whose stream is an operand. They give TensorFlow's own numbers.

use ElementType::{F64, I32, I64, U32, U64};

use super::philox::{self, Philox, WORDS_RESERVED_PER_SAMPLE};
use super::prelude::*;
use super::sorting::count_preceding;

/// The values of the operand `alg` that choose Philox on a CPU: by name, and as the default.
const PHILOX: i64 = 1;
const AUTOMATIC: i64 = 3;

/// Takes the operands after those that give the shape and the stream.
pub(super) type Distribution =
    for<'b> fn(Philox<'b>, &[Val<'b>], ElementType, &[Val<'b>]) -> Result<Val<'b>>;

pub(super) fn rows() -> Vec<Row> {
    let mut rows = vec![
        op("StatelessRandomGetAlg", |node| Ok(node.builder().scalar(I32, PHILOX))).returns("i32"),
        multi("StatelessRandomGetKeyCounter", "key:ui64 counter:ui64", key_and_counter),
        multi("StatelessRandomGetKeyCounterAlg", "key:ui64 counter:ui64 alg:i32", key_and_counter),
        op("StatelessMultinomial", multinomial).returns("output_dtype=i64"),
        op("StatelessShuffle", |node| shuffled(keyed_stream(node)?, node.operand(0)?)),
        multi("_RngSkip", "i64", |node| Ok(vec![skip(node)?])),
        multi("_RngReadAndSkip", "i64 i64", |node| {
            Ok(vec![skip(node)?, node.operand(0)?.slice(0, 0, 3, 1)])
        }),
    ];
    let distributions: [(_, _, _, Distribution); 5] = [
        ("StatelessRandomUniform", "StatelessRandomUniformV2", "dtype=f32", uniform),
        ("StatelessRandomNormal", "StatelessRandomNormalV2", "dtype=f32", normal),
        ("StatelessTruncatedNormal", "StatelessTruncatedNormalV2", "dtype=f32", truncated_normal),
        ("StatelessRandomUniformInt", "StatelessRandomUniformIntV2", "dtype", in_range),
        (
            "StatelessRandomUniformFullInt",
            "StatelessRandomUniformFullIntV2",
            "dtype=ui64",
            integers,
        ),
    ];
    for (by_seed, by_key, results, distribution) in distributions {
        let seeded = op(by_seed, move |node| {
            draw(node, distribution, Philox::from_seed(node.operand(1)?)?, 2)
        });
        let keyed = op(by_key, move |node| draw(node, distribution, keyed_stream(node)?, 4));
        rows.extend([seeded.returns(results), keyed.returns(results)]);
    }
    rows
}

fn draw<'b>(
    node: &Node<'b>,
    distribution: Distribution,
    stream: Philox<'b>,
    operands_read: usize,
) -> Result<Val<'b>> {
    let shape = node.operand(0)?.unpack_indices()?;
    let element = result_element(node, "dtype", 0)?;
    distribution(stream, &shape, element, &node.operands()[operands_read..])
}

fn key_and_counter<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let b = node.builder();
    let stream = Philox::from_seed(node.operand(0)?)?;
    Ok(vec![b.pack(&[stream.key]), b.pack(&stream.counter), b.scalar(I32, PHILOX)])
}

/// The stream of the operands 1 to 3: a key, a counter and an algorithm.
fn keyed_stream<'b>(node: &Node<'b>) -> Result<Philox<'b>> {
    let [_, key, counter, algorithm] = node.first()?;
    require_philox(algorithm)?;
    Ok(Philox { key: scalar(key).cast(U64), counter: first_two(counter)? })
}

fn require_philox(algorithm: Val) -> Result<()> {
    let algorithm = index(algorithm);
    let is_philox = algorithm.equal(PHILOX) | algorithm.equal(AUTOMATIC);
    let message = "random algorithm {} is not supported, only Philox";
    algorithm.builder().check(is_philox, message, &[algorithm])
}

fn first_two(vector: Val) -> Result<[Val; 2]> {
    dims_of::<1>(vector, "a generator's counter")?;
    Ok([0, 1].map(|at| vector.take(0, vector.builder().index(at), false).cast(U64)))
}

/// The state of a `tf.random.Generator`, its counter and then its key, after a number of samples.
fn skip<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let b = node.builder();
    let [state, algorithm, samples] = node.first()?;
    require_philox(algorithm)?;
    let stream = Philox { key: b.scalar(U64, 0), counter: first_two(state)? };
    let counter = stream.counter_after(scalar(samples).cast(U64) * WORDS_RESERVED_PER_SAMPLE);
    Ok(state.put_along(0, b.iota(2), b.pack(&counter).cast(I64), false, None))
}

pub(super) fn uniform<'b>(
    stream: Philox<'b>,
    shape: &[Val<'b>],
    element: ElementType,
    _: &[Val<'b>],
) -> Result<Val<'b>> {
    ensure!(element.is_float(), "expected a type of floats, found {element}");
    Ok(stream.fill(shape, element, |words| philox::uniform(words, element)))
}

pub(super) fn normal<'b>(
    stream: Philox<'b>,
    shape: &[Val<'b>],
    element: ElementType,
    _: &[Val<'b>],
) -> Result<Val<'b>> {
    ensure!(element.is_float(), "expected a type of floats, found {element}");
    Ok(stream.fill(shape, element, |words| philox::normal(words, element)).cast(element))
}

/// Each group of as many samples as a block gives has a stream of its own, and takes the first
/// normal numbers from it that lie within two standard deviations.
pub(super) fn truncated_normal<'b>(
    stream: Philox<'b>,
    shape: &[Val<'b>],
    element: ElementType,
    _: &[Val<'b>],
) -> Result<Val<'b>> {
    ensure!(element.is_float(), "expected a type of floats, found {element}");
    let b = stream.key.builder();
    let width = philox::samples_per_block(element);
    let count = philox::element_count(b, shape);
    let groups = count.ceil_div(width);
    let first_blocks = (b.iota(groups) * (width * WORDS_RESERVED_PER_SAMPLE / 4)).cast(U64);

    let is_unfinished = |state: &[Val<'b>]| Ok(reduce_all(state[1].less(width), Elementwise::Or));
    let draw_block = |state: &[Val<'b>]| {
        let mut found = state[1];
        let mut samples = state[2];
        for candidate in philox::normal(stream.block(first_blocks + state[0]), element) {
            let is_inside = candidate.abs().less(2);
            let is_next = b.iota(width).equal(found.unsqueeze(&[1])) & is_inside.unsqueeze(&[1]);
            samples = is_next.select(candidate.unsqueeze(&[1]), samples);
            found = found + is_inside.cast(I64);
        }
        Ok(vec![state[0] + 1, found, samples])
    };
    let initial = [
        b.scalar(U64, 0),
        b.index(0).broadcast(&[groups]),
        b.scalar(element.compute_type(), 0).broadcast(&[groups, groups.like(width)]),
    ];
    let samples = b.while_loop(&initial, is_unfinished, draw_block)?[2];
    Ok(samples.flatten().slice(0, 0, count, 1).reshape(shape).cast(element))
}

/// Unsigned integers as wide as `element`.
fn bits<'b>(stream: Philox<'b>, shape: &[Val<'b>], element: ElementType) -> Result<Val<'b>> {
    ensure!(matches!(element, I32 | U32 | I64 | U64), "cannot draw integers of type {element}");
    Ok(stream.fill(shape, element, |[a, b, c, d]| match element.bits() {
        64 => vec![philox::joined(a, b), philox::joined(c, d)],
        _ => vec![a, b, c, d],
    }))
}

fn integers<'b>(
    stream: Philox<'b>,
    shape: &[Val<'b>],
    element: ElementType,
    _: &[Val<'b>],
) -> Result<Val<'b>> {
    Ok(bits(stream, shape, element)?.cast(element))
}

pub(super) fn in_range<'b>(
    stream: Philox<'b>,
    shape: &[Val<'b>],
    element: ElementType,
    bounds: &[Val<'b>],
) -> Result<Val<'b>> {
    let &[least, limit] = bounds else {
        return Err(Error::invalid("needs a least value and a limit"));
    };
    let bounds = [least, limit].map(scalar);
    let b = least.builder();
    let is_possible = bounds[0].less(bounds[1]) | philox::element_count(b, shape).equal(0);
    b.check(is_possible, "the range from {} up to {} is empty", &bounds)?;
    let bits = bits(stream, shape, element)?;
    let unsigned = bits.element()?;
    let [least, limit] = bounds.map(|bound| bound.cast(unsigned));
    Ok((bits % (limit - least) + least).cast(element))
}

fn multinomial<'b>(node: &Node<'b>) -> Result<Val<'b>> {
    let [logits, samples, seed] = node.first()?;
    let classes = draw_classes(Philox::from_seed(seed)?, logits, index(samples))?;
    Ok(classes.cast(result_element(node, "output_dtype", 0)?))
}

/// Searches the running totals of each row's weights for uniform draws. A logit that is not finite
/// has no weight, and a row of only such gives the number of classes.
pub(super) fn draw_classes<'b>(
    stream: Philox<'b>,
    logits: Val<'b>,
    samples: Val<'b>,
) -> Result<Val<'b>> {
    let [batch, classes] = dims_of(logits, "the logits")?;
    logits.builder().check(classes.greater(0), "there are no classes to draw from", &[])?;
    let logits = logits.cast(F64);
    let is_finite = logits.abs().less(f64::INFINITY);
    let greatest = is_finite.select(logits, f64::NEG_INFINITY).reduce(Elementwise::Max, &[1], true);
    let totals = is_finite.select((logits - greatest).exp(), 0).scan(Elementwise::Add, 1);
    let draws = uniform(stream, &[batch, samples], F64, &[])? * totals.slice(1, classes - 1, 1, 1);
    count_preceding(totals, draws, |total, draw| total.less_equal(draw))
}

/// Swaps each row in turn with itself or a later one.
pub(super) fn shuffled<'b>(stream: Philox<'b>, x: Val<'b>) -> Result<Val<'b>> {
    let b = x.builder();
    let Some(&length) = x.dims()?.first() else {
        return Ok(x);
    };
    let positions = b.iota(length);
    let words = bits(stream, &[length], U32)?;
    let partners = positions + words.cast(I64) % (length - positions);
    let order = b.for_loop(length, &[positions], |at, carried| {
        let pair = b.pack(&[at, partners.take(0, at, false)]);
        let swapped = carried[0].take(0, pair.reverse(0), false);
        Ok(vec![carried[0].put_along(0, pair, swapped, false, None)])
    })?;
    Ok(x.take(0, order[0], false))
}
