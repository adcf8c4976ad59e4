//! The targets for what is read out of strings: records, patterns and vocabularies.

use std::collections::HashSet;

use tenon_ir::{ElementType, StringOp};
use tenon_runtime::host::{Controls, RunError, RunStrings, Tally, Tensor};
use tenon_tf::{Column, Vocabulary};

use crate::Outcome;

/// The names of the features in the cases, from which the seeds are cut.
const FEATURE_NAMES: [&str; 8] = ["", "id", "point", "name", "tags", "frames", "tokens", "marks"];
const MEMORY_LIMIT: usize = 64 << 20;

fn run(op: &StringOp, operands: &[Tensor]) -> Result<Tensor<'static>, RunError> {
    let kernel = tenon_strings::prepare(op, None).map_err(RunError::Failed)?;
    let mut strings = RunStrings::default();
    for operand in operands {
        strings.share_input(&operand.view().into());
    }
    let controls = Controls::new().memory_limit(MEMORY_LIMIT);
    let result = kernel.run(operands, &strings, &mut Tally::new(&controls, 0));
    assert!(!matches!(result, Err(RunError::Internal(_))), "{result:?}");
    result
}

/// A serialised `Example` or `SequenceExample`.
pub fn example(data: &[u8]) -> Outcome {
    let operands = [
        Tensor::from_strings(&[FEATURE_NAMES.len()], FEATURE_NAMES)?,
        Tensor::from_strings(&[1], [data])?,
    ];
    let name = Tensor::from_strings(&[], ["fuzzed"])?;
    let context = run(&StringOp::ExampleFeatures { lists: false }, &operands)?;
    let lists = run(&StringOp::ExampleFeatures { lists: true }, &operands)?;
    let steps = run(&StringOp::FeatureValues { element: ElementType::Str }, &[lists, name.view()])?;
    for feature in context.strings()?.chain(steps.strings()?) {
        let operands = [Tensor::from_strings(&[], [feature])?, name.view()];
        let read = |element| {
            let length = run(&StringOp::FeatureLengths { element }, &operands);
            let values = run(&StringOp::FeatureValues { element }, &operands);
            // Both ops accept the same features, and agree on their lengths.
            let length = length.map(|length| length.as_slice::<i64>().unwrap()[0].max(0) as usize);
            assert_eq!(length.as_ref().ok(), values.map(|values| values.len()).as_ref().ok());
            length
        };
        read(ElementType::Str)
            .or_else(|_| read(ElementType::F32))
            .or_else(|_| read(ElementType::I64))?;
    }
    Ok(())
}

/// A line with a pattern, a line with a rewrite, and a text.
pub fn regex(data: &[u8]) -> Outcome {
    let [pattern, rewrite, text] = data.splitn(3, |&byte| byte == b'\n').collect::<Vec<_>>()[..]
    else {
        return Err("no text".into());
    };
    let replace = StringOp::Replace { pattern: str::from_utf8(pattern)?.into(), all: true };
    let text = Tensor::from_strings(&[], [text])?;
    // To replace each match by itself changes nothing.
    assert_eq!(run(&replace, &[text.view(), Tensor::from_strings(&[], [r"\0"])?])?, text);
    run(&replace, &[text, Tensor::from_strings(&[], [rewrite])?])?;
    Ok(())
}

/// Three bytes that choose the columns and the size, and a file.
pub fn vocabulary(data: &[u8]) -> Outcome {
    let (&[keys, values, size], file) = data.split_first_chunk().ok_or("no file")?;
    let column = |choice: u8| {
        let elements = [ElementType::Str, ElementType::I64, ElementType::I32, ElementType::F32];
        let index = Column::WHOLE_LINE + i64::from(choice / 4 % 4);
        Column { index, element: elements[usize::from(choice % 4)] }
    };
    let size = size.checked_sub(1).map(usize::from);
    let vocabulary =
        Vocabulary { keys: column(keys), values: column(values), delimiter: b',', size, offset: 1 };
    let [keys, values] = vocabulary.read(file)?;
    assert_eq!(keys.shape(), values.shape());
    if keys.element() == ElementType::Str {
        assert_eq!(keys.strings().collect::<HashSet<_>>().len(), keys.len());
    }
    // The line endings of Windows change nothing.
    let lines: Vec<_> = file.split(|&byte| byte == b'\n').collect();
    assert_eq!(vocabulary.read(&lines.join(&b"\r\n"[..])), Ok([keys, values]));
    Ok(())
}
