//! FileCheck: `CHECK`, with `-NEXT`, `-SAME`, `-NOT`, `-LABEL` and `-COUNT-n`, and the flags
//! `--check-prefix`, `--check-prefixes` and `--implicit-check-not`.

use std::fs;

use regex_lite::{Regex, escape};

use crate::pattern::{Variables, find};

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Plain,
    Next,
    Same,
    Not,
    Label,
}

#[derive(Clone)]
struct Check {
    kind: Kind,
    pattern: String,
    /// The directive as it is written, and where.
    origin: String,
}

/// Runs the command `FileCheck arguments..` on `input`.
pub(crate) fn run(arguments: &[&str], input: &str) -> Result<(), String> {
    let mut file = None;
    let mut prefixes = Vec::new();
    let mut forbidden = Vec::new();
    for argument in arguments {
        match argument.split_once('=') {
            Some(("--check-prefix" | "--check-prefixes", names)) => {
                prefixes.extend(names.split(','))
            }
            Some(("--implicit-check-not", pattern)) => {
                forbidden.push(Check {
                    kind: Kind::Not,
                    pattern: pattern.into(),
                    origin: argument.to_string(),
                });
            }
            _ if file.is_none() && !argument.starts_with('-') => file = Some(argument),
            _ => return Err(format!("'{argument}' is not supported")),
        }
    }
    let script = fs::read_to_string(file.ok_or("no file of checks is named")?)
        .map_err(|error| error.to_string())?;
    let checks = parse(&script, if prefixes.is_empty() { &["CHECK"] } else { &prefixes })?;
    verify(&checks, &forbidden, input)
}

fn parse(script: &str, prefixes: &[&str]) -> Result<Vec<Check>, String> {
    let names: Vec<_> = prefixes.iter().map(|prefix| escape(prefix)).collect();
    let directive = format!(r"(?:^|[^\w-])(RUN|COM|{})(-[A-Z0-9-]+)?:(.*)", names.join("|"));
    let directive = Regex::new(&directive).map_err(|error| error.to_string())?;
    let mut checks = Vec::new();
    let mut unused = prefixes.to_vec();
    for (index, line) in script.lines().enumerate() {
        let Some(found) =
            directive.captures(line).filter(|found| !matches!(&found[1], "RUN" | "COM"))
        else {
            continue;
        };
        let origin = format!("line {}: {}", index + 1, line.trim());
        let pattern = squeezed(found[3].trim());
        let suffix = found.get(2).map_or("", |suffix| suffix.as_str());
        let (kind, count) = kind_and_count(suffix)
            .filter(|_| !pattern.is_empty())
            .ok_or(format!("{origin}: not supported"))?;
        checks.extend(std::iter::repeat_n(Check { kind, pattern, origin }, count));
        unused.retain(|&prefix| *prefix != found[1]);
    }
    unused.first().map_or(Ok(checks), |prefix| Err(format!("no check has the prefix {prefix}")))
}

fn kind_and_count(suffix: &str) -> Option<(Kind, usize)> {
    Some(match suffix {
        "" => (Kind::Plain, 1),
        "-NEXT" => (Kind::Next, 1),
        "-SAME" => (Kind::Same, 1),
        "-NOT" => (Kind::Not, 1),
        "-LABEL" => (Kind::Label, 1),
        _ => {
            (Kind::Plain, suffix.strip_prefix("-COUNT-")?.parse().ok().filter(|&count| count > 0)?)
        }
    })
}

/// Labels are found first. The checks before each must then match in the input up to it.
fn verify(checks: &[Check], forbidden: &[Check], input: &str) -> Result<(), String> {
    if input.is_empty() {
        return Err("the input is empty".into());
    }
    let input = squeezed(input);
    let mut variables = Variables::new();
    let mut rest = input.as_str();
    for block in checks.split_inclusive(|check| check.kind == Kind::Label) {
        let end = match block.last().filter(|last| last.kind == Kind::Label) {
            Some(label) => {
                label
                    .find(rest, &mut variables)?
                    .ok_or_else(|| label.complaint("no match", rest))?
                    .end
            }
            None => rest.len(),
        };
        verify_block(block, forbidden, &rest[..end], &mut variables)?;
        rest = &rest[end..];
    }
    verify_block(&[], forbidden, rest, &mut variables)
}

fn verify_block(
    checks: &[Check],
    forbidden: &[Check],
    mut text: &str,
    variables: &mut Variables,
) -> Result<(), String> {
    let mut absent = Vec::from_iter(forbidden);
    for check in checks {
        if check.kind == Kind::Not {
            absent.push(check);
            continue;
        }
        let found =
            check.find(text, variables)?.ok_or_else(|| check.complaint("no match", text))?;
        let skipped = &text[..found.start];
        if matches!(
            (check.kind, skipped.matches('\n').count()),
            (Kind::Next, 0 | 2..) | (Kind::Same, 1..)
        ) {
            return Err(check.complaint("the match is on another line", &text[found.start..]));
        }
        absent.iter().try_for_each(|check| check.forbid(skipped, variables))?;
        absent.truncate(forbidden.len());
        text = &text[found.end..];
    }
    absent.iter().try_for_each(|check| check.forbid(text, variables))
}

impl Check {
    fn find(
        &self,
        text: &str,
        variables: &mut Variables,
    ) -> Result<Option<std::ops::Range<usize>>, String> {
        find(&self.pattern, text, variables).map_err(|why| format!("{}: {why}", self.origin))
    }

    fn forbid(&self, text: &str, variables: &mut Variables) -> Result<(), String> {
        self.find(text, variables)?
            .map_or(Ok(()), |found| Err(self.complaint("it occurs", &text[found.start..])))
    }

    fn complaint(&self, what: &str, text: &str) -> String {
        format!(
            "{}\n{what}, from: {}",
            self.origin,
            text.trim_start().lines().next().unwrap_or("the end")
        )
    }
}

/// With each run of spaces and tabs as one space, and each line ending as `\n`.
fn squeezed(text: &str) -> String {
    let mut characters: Vec<_> = text.replace("\r\n", "\n").replace('\t', " ").chars().collect();
    characters.dedup_by(|a, b| (*a, *b) == (' ', ' '));
    characters.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_directive_passes_and_fails_as_in_llvm() {
        let input = "func @f\n  %0 = add   %a\n  %1 = mul %0\nfunc @g\n  return\n";
        let cases = [
            ("CHECK: add %a\nCHECK: mul", true),
            ("CHECK: mul\nCHECK: add", false),
            ("CHECK: @f\nCHECK-NEXT: add", true),
            ("CHECK: @f\nCHECK-NEXT: mul", false),
            ("CHECK: add\nCHECK-NEXT: %a", false),
            ("CHECK: add\nCHECK-SAME: %a", true),
            ("CHECK: add\nCHECK-SAME: mul", false),
            ("CHECK: mul\nCHECK-NOT: add", true),
            ("CHECK: @f\nCHECK-NOT: add\nCHECK: mul", false),
            ("CHECK: mul\nCHECK-NOT: return", false),
            ("CHECK-LABEL: @f\nCHECK-NOT: return\nCHECK-LABEL: @g", true),
            ("CHECK-LABEL: @f\nCHECK: return\nCHECK-LABEL: @g", false),
            ("CHECK-COUNT-2: func", true),
            ("CHECK-COUNT-3: func", false),
            ("CHECK: %[[X:[0-9]]] = add\nCHECK: mul %[[X]]", true),
            ("CHECK: %[[X:[0-9]]] = add\nCHECK: %[[X]] = mul", false),
            ("CHECK: {{add|sub}} %a{{$}}", true),
            ("CHECK: add{{[^z]*}}mul", false),
            ("CHECK: [[UNDEFINED]]", false),
            ("CHECK-DAG: add", false),
            ("OTHER-CHECK: add", false),
        ];
        for (script, passes) in cases {
            let outcome = parse(script, &["CHECK"]).and_then(|checks| verify(&checks, &[], input));
            assert_eq!(outcome.is_ok(), passes, "{script}: {outcome:?}");
        }
    }

    #[test]
    fn an_implicit_not_holds_between_all_matches() {
        let forbidden = parse("CHECK-NOT: tile", &["CHECK"]).unwrap();
        let passes =
            |script, input| verify(&parse(script, &["CHECK"]).unwrap(), &forbidden, input).is_ok();
        assert!(passes("CHECK: tile\nCHECK-LABEL: end", "tile end"));
        assert!(!passes("CHECK: tile\nCHECK-LABEL: end", "tile tile end"));
        assert!(!passes("CHECK: tile\nCHECK-LABEL: end", "tile end tile"));
    }
}
