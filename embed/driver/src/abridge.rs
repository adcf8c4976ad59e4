//! Keeps an error's message short, whatever names or shapes it quotes.

/// With a zero byte, this fills the buffer of the C interface.
const MAX_MESSAGE_BYTES: usize = 1023;
/// What is left of a quoted name or a bracketed list in a message that is too long.
const MAX_QUOTE_BYTES: usize = 200;
const ELLIPSIS: &str = "...";

/// Shortens the quoted parts first, so that the words between them, which give the cause, survive.
pub fn abridge(message: String) -> String {
    if message.len() <= MAX_MESSAGE_BYTES {
        return message;
    }
    let mut abridged = String::new();
    let mut rest = &message[..];
    while let Some(start) = rest.find(['"', '[']) {
        let end = start + quote_length(&rest[start..]);
        abridged += &rest[..start];
        abridged += &without_middle(&rest[start..end], MAX_QUOTE_BYTES);
        rest = &rest[end..];
    }
    abridged += rest;
    without_middle(&abridged, MAX_MESSAGE_BYTES)
}

/// The length of the quotation or list that `text` opens with; all of it, if that is never closed.
fn quote_length(text: &str) -> usize {
    let closing = if text.starts_with('"') { b'"' } else { b']' };
    let mut is_escaped = false;
    for (position, byte) in text.bytes().enumerate().skip(1) {
        if byte == closing && !is_escaped {
            return position + 1;
        }
        is_escaped = byte == b'\\' && !is_escaped;
    }
    text.len()
}

fn without_middle(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        return text.to_owned();
    }
    let kept = max_bytes - ELLIPSIS.len();
    let head = &text[..text.floor_char_boundary(kept / 2)];
    let tail = &text[text.ceil_char_boundary(text.len() - (kept - head.len()))..];
    format!("{head}{ELLIPSIS}{tail}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cause_survives_between_a_long_name_and_a_long_shape() {
        let name = "é\"".repeat(10_000);
        let message =
            abridge(format!("node {name:?}: cannot reshape to {:?} at all", vec![1; 10_000]));
        assert!(message.len() < 500, "{message}");
        assert!(
            message.contains("\": cannot reshape to [1, 1") && message.ends_with("1] at all"),
            "{message}"
        );
    }

    #[test]
    fn any_message_is_bounded() {
        for piece in ["é", "\"", "[", "[]", "\\", "x"] {
            assert!(abridge(piece.repeat(5000)).len() <= MAX_MESSAGE_BYTES, "{piece}");
        }
    }
}
