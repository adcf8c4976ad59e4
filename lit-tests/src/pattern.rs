//! FileCheck's patterns: plain text, `{{regex}}`, `[[NAME:regex]]` and `[[NAME]]`.

use std::collections::HashMap;
use std::ops::Range;

use regex_lite::{Regex, escape};

/// What each `[[NAME:regex]]` last matched.
pub(crate) type Variables = HashMap<String, String>;

/// The first match of `pattern` in `text`, whose definitions then go into `variables`.
pub(crate) fn find(
    pattern: &str,
    text: &str,
    variables: &mut Variables,
) -> Result<Option<Range<usize>>, String> {
    let regex = Regex::new(&translate(pattern, variables)?).map_err(|error| error.to_string())?;
    let Some(captures) = regex.captures(text) else {
        return Ok(None);
    };
    variables
        .extend(regex.capture_names().flatten().map(|name| (name.into(), captures[name].into())));
    Ok(captures.get(0).map(|whole| whole.range()))
}

fn translate(mut pattern: &str, variables: &Variables) -> Result<String, String> {
    let mut regex = String::from("(?m)");
    while let Some(first) = pattern.chars().next() {
        let (piece, rest) = if let Some(inner) = pattern.strip_prefix("{{") {
            let (inner, rest) = inner.split_once("}}").ok_or("'{{' is never closed")?;
            (format!("(?:{})", within_line(inner)), rest)
        } else if let Some(inner) =
            pattern.strip_prefix("[[").filter(|inner| !inner.starts_with('['))
        {
            let end = variable_end(inner).ok_or("'[[' is never closed")?;
            (variable(&inner[..end], &regex, variables)?, &inner[end + 2..])
        } else {
            (escape(&first.to_string()), &pattern[first.len_utf8()..])
        };
        regex += &piece;
        pattern = rest;
    }
    Ok(regex)
}

fn variable(text: &str, so_far: &str, variables: &Variables) -> Result<String, String> {
    match text.split_once(':') {
        Some((name, regex)) => Ok(format!("(?<{name}>{})", within_line(regex))),
        None if so_far.contains(&format!("(?<{text}>")) => {
            Err(format!("'{text}' is used on the line that defines it"))
        }
        None => variables
            .get(text)
            .map(|value| escape(value))
            .ok_or_else(|| format!("'{text}' is not defined")),
    }
}

/// Where `]]` stands outside any character class.
fn variable_end(text: &str) -> Option<usize> {
    let mut depth = 0;
    text.char_indices().find_map(|(at, character)| {
        let is_end = depth == 0 && text[at..].starts_with("]]");
        depth += i32::from(character == '[') - i32::from(character == ']');
        is_end.then_some(at)
    })
}

/// In FileCheck, a negated class does not match a line break.
fn within_line(regex: &str) -> String {
    regex.replace("[^", "[^\\n")
}
