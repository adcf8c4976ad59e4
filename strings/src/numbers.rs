//! From strings to numbers and back.

use std::fmt::Write;
use std::sync::Arc;

use tenon_ir::{ElementType, Number};
use tenon_runtime::host::Element;

use crate::Result;
use crate::call::{Call, shown};
use crate::text::{is_space, stripped};

/// More digits than any float needs to be exact. A longer string is taken for no number.
const MAX_NUMBER_BYTES: usize = 1 << 12;
/// Converting one number takes about as long as looking at this many bytes.
const WORK_PER_NUMBER: usize = 128;
/// The precision of `printf`, if none is given.
const DEFAULT_PRECISION: usize = 6;

/// The number of type `element` that a string spells, between any white space. A float may also be
/// spelled `inf`, `nan`, or in hexadecimal.
pub fn parse_number(string: &[u8], element: ElementType) -> Option<Number> {
    let text = str::from_utf8(Some(string).filter(|it| it.len() <= MAX_NUMBER_BYTES)?).ok()?;
    let text = text.trim_matches(|character| u8::try_from(character).is_ok_and(is_space));
    if let Some((least, most)) = element.integer_range() {
        let is_signed_rightly = element.is_signed() || !text.starts_with('-');
        let value = text.parse().ok().filter(|value| (least..=most).contains(value))?;
        return is_signed_rightly.then_some(Number::Int(value));
    }
    let magnitude = text.strip_prefix(['-', '+']).unwrap_or(text);
    if let Some(digits) = magnitude.strip_prefix("0x").or(magnitude.strip_prefix("0X")) {
        let value = parse_hexadecimal(digits)?;
        return Some(element.convert(Number::Float(if text.starts_with('-') {
            -value
        } else {
            value
        })));
    }
    // Going through `f64` would round twice.
    match element {
        ElementType::F32 => text.parse::<f32>().ok().map(Number::from),
        _ => text.parse::<f64>().ok().map(Number::from),
    }
}

/// What follows the `0x` of a float such as `0x1.8p3`.
fn parse_hexadecimal(text: &str) -> Option<f64> {
    let (significand, exponent) = text.split_once(['p', 'P']).unwrap_or((text, "0"));
    let (whole, fraction) = significand.split_once('.').unwrap_or((significand, ""));
    let digits = [whole, fraction].concat();
    let scaled = u128::from_str_radix(&digits, 16).ok().filter(|_| !digits.starts_with('+'))?;
    let exponent = exponent.parse::<i32>().ok()?.saturating_sub(4 * fraction.len() as i32);
    Some(libm::ldexp(scaled as f64, exponent))
}

pub fn parse(call: &mut Call, to: ElementType) -> Result {
    match to {
        ElementType::I32 => parse_each(call, |bits| bits as i32),
        ElementType::I64 => parse_each(call, |bits| bits as i64),
        ElementType::U32 => parse_each(call, |bits| bits as u32),
        ElementType::U64 => parse_each(call, |bits| bits),
        ElementType::F32 => parse_each(call, |bits| f32::from_bits(bits as u32)),
        ElementType::F64 => parse_each(call, f64::from_bits),
        _ => fail!("cannot parse {to}"),
    }
}

fn parse_each<T: Element + 'static>(call: &mut Call, from_bits: fn(u64) -> T) -> Result {
    call.number_for_each(|string, _, tally| {
        tally.spend(WORK_PER_NUMBER + string.len())?;
        match parse_number(stripped(tally, string)?, T::TYPE) {
            Some(number) => Ok(from_bits(T::TYPE.encode(number))),
            None => {
                fail!("cannot convert the string {} to {}", shown(string), T::TYPE.numpy_name())
            }
        }
    })
}

/// One conversion of C's `printf`.
pub struct Format {
    pub conversion: Arc<str>,
    pub flag: Arc<str>,
    pub width: usize,
    pub precision: Option<usize>,
}

impl Format {
    pub fn apply(&self, call: &mut Call) -> Result {
        let x = call.operand(0)?;
        let element = x.element_type();
        let mut digits = String::new();
        let zeros = "0".repeat(self.width);
        let blanks = " ".repeat(self.width);
        call.tabulate_strings(x.shape(), |offset, writer, tally| {
            let number = element.decode(element.read_bits(x.bytes(), offset));
            digits.clear();
            self.write_magnitude(&mut digits, number);
            tally.spend(WORK_PER_NUMBER + digits.len())?;

            let sign = match &*self.flag {
                _ if number.to_f64().is_sign_negative() => "-",
                flag @ ("+" | " ") if element != ElementType::U64 => flag,
                _ => "",
            };
            let missing = self.width.saturating_sub(sign.len() + digits.len());
            let parts = match &*self.flag {
                "-" => [sign, &digits, &blanks[..missing]],
                "0" if number.to_f64().is_finite() => [sign, &zeros[..missing], &digits],
                _ => [&blanks[..missing], sign, &digits],
            };
            parts.into_iter().try_for_each(|part| writer.append(tally, part.as_bytes()))
        })
    }

    fn write_magnitude(&self, text: &mut String, number: Number) {
        let value = match number {
            Number::Int(value) => {
                return append(text, format_args!("{}", value.unsigned_abs() as u64));
            }
            Number::Float(value) if value.is_nan() => return text.push_str("nan"),
            Number::Float(value) if value.is_infinite() => return text.push_str("inf"),
            Number::Float(value) => value.abs(),
        };
        let precision = self.precision.unwrap_or(DEFAULT_PRECISION);
        let mut exponent = None;
        match &*self.conversion {
            "f" => append(text, format_args!("{value:.precision$}")),
            "e" => exponent = Some(write_significand(text, value, precision)),
            _ => {
                // The precision counts significant digits, and the rounded exponent picks the style.
                let decimals = precision.saturating_sub(1);
                let power = write_significand(text, value, decimals);
                if (-4..=decimals as i32).contains(&power) {
                    text.clear();
                    let decimals = (decimals as i32 - power) as usize;
                    append(text, format_args!("{value:.decimals$}"));
                } else {
                    exponent = Some(power);
                }
                if &*self.flag != "#" && text.contains('.') {
                    text.truncate(text.trim_end_matches('0').trim_end_matches('.').len());
                }
            }
        }
        if &*self.flag == "#" && !text.contains('.') {
            text.push('.');
        }
        if let Some(exponent) = exponent {
            append(text, format_args!("e{exponent:+03}"));
        }
    }
}

/// Writes what stands before the `e` in scientific notation, and gives the exponent.
fn write_significand(text: &mut String, value: f64, decimals: usize) -> i32 {
    append(text, format_args!("{value:.decimals$e}"));
    let (significand, exponent) = text.split_once('e').expect("the notation is scientific");
    let exponent = exponent.parse().expect("an exponent is an integer");
    text.truncate(significand.len());
    exponent
}

fn append(text: &mut String, arguments: std::fmt::Arguments) {
    text.write_fmt(arguments).expect("a string takes any text");
}
