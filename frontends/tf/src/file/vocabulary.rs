//! The text files that tables are filled from, with an entry on each line.
//!
//! As in TensorFlow, every carriage return is dropped, the last line needs no newline, and an empty
//! line is an error.

use std::borrow::Cow;
use std::collections::HashMap;
use std::collections::hash_map::Entry;

use tenon_ir::{Dense, ElementType, Number};

/// How to read a file.
pub struct Vocabulary {
    pub keys: Column,
    pub values: Column,
    pub delimiter: u8,
    /// How many lines are read, which the file must have. By default all are.
    pub size: Option<usize>,
    /// The number of the first line. TensorFlow adds it to what it parses as `i32`, too.
    pub offset: i64,
}

/// Where on a line the key or the value is.
#[derive(Clone, Copy)]
pub struct Column {
    /// The position of its field, [`Self::LINE_NUMBER`] or [`Self::WHOLE_LINE`].
    pub index: i64,
    pub element: ElementType,
}

impl Column {
    pub const LINE_NUMBER: i64 = -1;
    pub const WHOLE_LINE: i64 = -2;
}

/// A key or a value.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Cell<'f> {
    String(&'f [u8]),
    Bits(u64),
}

impl Vocabulary {
    /// The keys and the values of a file. An entry that is there twice is given once.
    pub fn read(&self, file: &[u8]) -> Result<[Dense; 2], String> {
        let mut text = Cow::Borrowed(file);
        if file.contains(&b'\r') {
            text.to_mut().retain(|&byte| byte != b'\r');
        }
        if text.is_empty() {
            return Err("it is empty".into());
        }
        let lines = text.strip_suffix(b"\n").unwrap_or(&text).split(|&byte| byte == b'\n');

        let mut entries = Vec::new();
        let mut known = HashMap::new();
        let mut line_count = 0;
        for line in lines.take(self.size.unwrap_or(usize::MAX)) {
            let at_line = |cause: &str| format!("line {}: {cause}", line_count + 1);
            if line.is_empty() {
                return Err(at_line("it is empty"));
            }
            let cell =
                |column| self.cell(column, line, line_count).map_err(|cause| at_line(&cause));
            let entry = [cell(self.keys)?, cell(self.values)?];
            match known.entry(entry[0]) {
                Entry::Vacant(new) => {
                    new.insert((entry[1], line_count));
                    entries.push(entry);
                }
                Entry::Occupied(earlier) if earlier.get().0 == entry[1] => {}
                Entry::Occupied(earlier) => {
                    let earlier = earlier.get().1 + 1;
                    return Err(at_line(&format!("its key has another value on line {earlier}")));
                }
            }
            line_count += 1;
        }
        if let Some(size) = self.size.filter(|&size| size != line_count) {
            return Err(format!("it has {line_count} lines, but the model expects {size}"));
        }
        let column = |position: usize| entries.iter().map(move |entry| entry[position]);
        Ok([vector(self.keys.element, column(0))?, vector(self.values.element, column(1))?])
    }

    fn cell<'f>(&self, column: Column, line: &'f [u8], number: usize) -> Result<Cell<'f>, String> {
        let Column { index, element } = column;
        let field = match index {
            Column::LINE_NUMBER if element == ElementType::I64 => {
                return Ok(Cell::Bits((number as i64).wrapping_add(self.offset) as u64));
            }
            Column::WHOLE_LINE => line,
            0.. => {
                let field = line.split(|&byte| byte == self.delimiter).nth(index as usize);
                field.ok_or_else(|| format!("it has no column {index}, counting from 0"))?
            }
            _ => return Err(format!("column {index} cannot give {}", element.numpy_name())),
        };
        if element == ElementType::Str {
            return Ok(Cell::String(field));
        }
        let value = match tenon_strings::parse_number(field, element) {
            Some(Number::Int(value)) if element == ElementType::I32 => {
                Number::Int(value + i128::from(self.offset))
            }
            Some(value) => value,
            None => {
                let field = String::from_utf8_lossy(&field[..field.len().min(40)]);
                return Err(format!("{field:?} is no {}", element.numpy_name()));
            }
        };
        Ok(Cell::Bits(element.encode(value)))
    }
}

fn vector<'f>(
    element: ElementType,
    cells: impl ExactSizeIterator<Item = Cell<'f>>,
) -> Result<Dense, String> {
    let shape = [cells.len() as i64];
    let mut strings = Vec::new();
    let mut bytes = Vec::new();
    for cell in cells {
        match cell {
            Cell::String(string) => strings.push(string),
            Cell::Bits(bits) => element.push_bits(&mut bytes, bits),
        }
    }
    match element {
        ElementType::Str => Dense::from_strings(&shape, strings),
        _ => Dense::new(element, &shape, bytes),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WORDS: Vocabulary = Vocabulary {
        keys: Column { index: Column::WHOLE_LINE, element: ElementType::Str },
        values: Column { index: Column::LINE_NUMBER, element: ElementType::I64 },
        delimiter: b'\t',
        size: None,
        offset: 0,
    };

    #[test]
    fn line_endings_change_nothing() {
        let words = Dense::from_strings(&[2], ["to", "be"]).unwrap();
        let expected = [words, Dense::vector(ElementType::I64, [0, 1])];
        for file in ["to\nbe\n", "to\nbe", "to\r\nbe\r\n", "to\r\nbe", "to\r\nbe\r\n\r"] {
            assert_eq!(WORDS.read(file.as_bytes()).as_ref(), Ok(&expected), "{file:?}");
        }
    }

    #[test]
    fn a_fault_names_its_line() {
        let numbers = Column { index: 1, element: ElementType::I64 };
        for (vocabulary, file, message) in [
            (WORDS, "a\n\nb\n", "line 2: it is empty"),
            (WORDS, "a\nb\na\n", "line 3: its key has another value on line 1"),
            (
                Vocabulary { size: Some(3), ..WORDS },
                "a\nb\n",
                "it has 2 lines, but the model expects 3",
            ),
            (Vocabulary { values: numbers, ..WORDS }, "a\t1\nb\n", "line 2: it has no column 1"),
            (Vocabulary { values: numbers, ..WORDS }, "a\t1.5\n", "line 1: \"1.5\" is no int64"),
        ] {
            let error = vocabulary.read(file.as_bytes()).unwrap_err();
            assert!(error.starts_with(message), "{error}");
        }
    }
}
