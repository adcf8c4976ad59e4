//! Diagnostics as a compiler shows them.

use super::unmarked;
use crate::Diagnostic;

/// How many bytes of a line are shown on each side of the caret. A line of weights may be gigabytes
/// long.
const CONTEXT: usize = 120;

/// `file:line:column: error: message`, then that line of `text` and a caret, if `file` is where the
/// diagnostic points.
pub fn report(diagnostic: &Diagnostic, file: &str, text: &str) -> String {
    report_as("error", diagnostic, file, text)
}

/// As [`report`], with another word in place of `error`.
pub fn report_as(severity: &str, diagnostic: &Diagnostic, file: &str, text: &str) -> String {
    let message = diagnostic.loc().describe(diagnostic.message());
    let Some((origin, line, column)) = diagnostic.loc().position() else {
        return format!("{file}: {severity}: {message}");
    };
    let heading = format!("{origin}:{line}:{column}: {severity}: {message}");
    let mut lines = unmarked(text).lines();
    match line.checked_sub(1).filter(|_| origin == file).and_then(|index| lines.nth(index as usize))
    {
        Some(line) => format!("{heading}\n{}", excerpt(line, column.saturating_sub(1) as usize)),
        None => heading,
    }
}

fn excerpt(line: &str, offset: usize) -> String {
    let at = line.floor_char_boundary(offset);
    let start = line.floor_char_boundary(at.saturating_sub(CONTEXT));
    let end = line.floor_char_boundary(at + CONTEXT);
    let ellipsis = |is_cut| if is_cut { "..." } else { "" };
    let before = format!("{}{}", ellipsis(start > 0), &line[start..at]);
    let shown = format!("{before}{}{}", &line[at..end], ellipsis(end < line.len()));
    format!("{}\n{}^", shown.replace(char::is_control, " "), " ".repeat(before.chars().count()))
}
