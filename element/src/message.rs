//! The messages of `core.check` and `core.fail`.

use std::fmt::Display;

/// Replaces each `{}` by the next value, and `{{` and `}}` by one brace. All else stays as it is.
pub fn format_message(template: &str, values: impl IntoIterator<Item = impl Display>) -> String {
    let mut values = values.into_iter();
    let mut message = String::new();
    let mut characters = template.chars().peekable();
    while let Some(character) = characters.next() {
        if character == '{' && characters.next_if_eq(&'}').is_some() {
            message += &values.next().map_or("{}".to_owned(), |value| value.to_string());
            continue;
        }
        if matches!(character, '{' | '}') {
            characters.next_if_eq(&character);
        }
        message.push(character);
    }
    message
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Number;

    #[test]
    fn fills_holes_and_keeps_escaped_braces() {
        let values = [Number::Int(-3), Number::Float(0.5)];
        assert_eq!(format_message("{{}} {} in {{{}}} {}", values), "{} -3 in {0.5} {}");
    }
}
