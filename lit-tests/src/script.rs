//! Runs the `RUN:` lines of a test.
//!
//! A line is commands joined by `|`, and continues on the next after a `\`. A command may start
//! with `not` and end in `2>&1`. `%s` is the test, `%S` its folder and `%t` a scratch file. Every
//! command must succeed.

use std::error::Error;
use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use crate::filecheck;

/// Finds a tool by the name that tests call it.
type Tools<'a> = &'a dyn Fn(&str) -> Option<Command>;

type Outcome<T> = Result<T, Box<dyn Error>>;

/// Runs one test.
pub fn run_file(path: &Path, tools: Tools<'_>) -> Outcome<()> {
    let lines = run_lines(&fs::read_to_string(path)?);
    if lines.is_empty() {
        return Err("the test has no RUN line".into());
    }
    let scratch = tempfile::tempdir()?;
    let paths = [
        ("%s", path),
        ("%S", path.parent().unwrap_or(path)),
        ("%t", &scratch.path().join("test.tmp")),
    ];
    let substitute = |word: String| {
        paths.iter().fold(word, |word, (key, path)| word.replace(key, &path.to_string_lossy()))
    };
    for line in lines {
        let words: Vec<_> = shlex::split(&line)
            .ok_or("a quote is never closed")?
            .into_iter()
            .map(substitute)
            .collect();
        let run =
            |input: String, words: &[String]| run_command(words, &input, scratch.path(), tools);
        words
            .split(|word| word == "|")
            .try_fold(String::new(), run)
            .map_err(|error| format!("RUN:{line}\n{error}"))?;
    }
    Ok(())
}

fn run_lines(text: &str) -> Vec<String> {
    let parts: Vec<_> =
        text.lines().filter_map(|line| Some(line.split_once("RUN:")?.1.trim_end())).collect();
    parts.join("\n").replace("\\\n", "").lines().map(Into::into).collect()
}

/// Runs one command on its standard input, and returns its standard output.
fn run_command(words: &[String], input: &str, scratch: &Path, tools: Tools<'_>) -> Outcome<String> {
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    let (must_fail, words) =
        words.strip_prefix(&["not"]).map_or((false, &words[..]), |rest| (true, rest));
    let (joins_errors, words) =
        words.strip_suffix(&["2>&1"]).map_or((false, words), |rest| (true, rest));
    if let Some(operator) =
        words.iter().find(|word| word.starts_with(['<', '>', '&', ';']) || word.starts_with("2>"))
    {
        return Err(format!("'{operator}' is not supported").into());
    }
    let (&name, arguments) = words.split_first().ok_or("a command is missing")?;
    if name == "FileCheck" && !must_fail {
        return filecheck::run(arguments, input)
            .and(Ok(String::new()))
            .map_err(|why| format!("{why}\n\nInput:\n{input}").into());
    }

    let mut command =
        tools(name).ok_or_else(|| format!("'{name}' is not a tool that tests may run"))?;
    let input_file = scratch.join("stdin");
    let output_file = scratch.join("stdout");
    fs::write(&input_file, input)?;
    let output = File::create(&output_file)?;
    if joins_errors {
        command.stderr(output.try_clone()?);
    }
    let finished = command
        .args(arguments)
        .current_dir(scratch)
        .stdin(File::open(input_file)?)
        .stdout(output)
        .output()?;
    let output = fs::read_to_string(output_file)?;
    match (finished.status.code(), must_fail) {
        // Any other status is a crash, which is no way to refuse something.
        (Some(0), false) | (Some(1 | 2), true) => Ok(output),
        _ => Err(format!(
            "{name}: {}\n{}{output}",
            finished.status,
            String::from_utf8_lossy(&finished.stderr)
        )
        .into()),
    }
}
