//! Keeps a folder within its limit, by deleting the entries that were used least recently. A file's
//! modification time is that of its last use. No other file than Tenon's is counted or deleted.

use std::fs::{self, File, Metadata};
use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime};

use crate::digest::Digest;
use crate::ownership::PARTIAL_PREFIX;

pub(crate) const EXTENSION: &str = "tenon";

/// More entries would take too long to list, however small they are.
const MAX_ENTRIES: usize = 1 << 15;
/// Uses are told apart no more finely, so that a burst of loads writes nothing.
const USE_RESOLUTION: Duration = Duration::from_secs(60);
/// A partial file that has not been written for so long was left by a process that was killed.
const ABANDONED_AFTER: Duration = Duration::from_secs(600);

pub(crate) fn note_use(file: &File, metadata: &Metadata) {
    if is_older_than(metadata, USE_RESOLUTION) {
        // A cache that this process may only read is not trimmed by it either.
        file.set_modified(SystemTime::now()).ok();
    }
}

/// Other processes may be doing the same, so a file that has gone is no error.
pub(crate) fn trim(folder: &Path, limit: u64) -> io::Result<()> {
    let mut entries = Vec::new();
    for listed in fs::read_dir(folder)? {
        let listed = listed?;
        let name = listed.file_name();
        let (Some(name), Ok(metadata)) = (name.to_str(), listed.metadata()) else {
            continue;
        };
        if names_an_entry(name) {
            entries.push((metadata.modified()?, metadata.len(), listed.path()));
        } else if name.starts_with(PARTIAL_PREFIX) && is_older_than(&metadata, ABANDONED_AFTER) {
            fs::remove_file(listed.path()).ok();
        }
    }

    entries.sort_unstable();
    let mut kept_bytes = 0;
    for (newer, (_, len, path)) in entries.iter().rev().enumerate() {
        kept_bytes += len;
        if kept_bytes > limit || newer >= MAX_ENTRIES {
            fs::remove_file(path).ok();
        }
    }
    Ok(())
}

fn names_an_entry(name: &str) -> bool {
    name.split_once('.').is_some_and(|(stem, extension)| {
        let is_digest =
            stem.len() == Digest::DIGITS && stem.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_digest && extension == EXTENSION
    })
}

fn is_older_than(metadata: &Metadata, age: Duration) -> bool {
    let elapsed = metadata.modified().ok().and_then(|modified| modified.elapsed().ok());
    elapsed.is_some_and(|elapsed| elapsed > age)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_entries_and_abandoned_files_go_and_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let entry = |number: u8| format!("{number:032x}.tenon");
        let partial = |name| format!("{PARTIAL_PREFIX}{name}");
        let files = [
            (entry(1), 5, true),
            (entry(2), 7000, false),
            (entry(3), 6000, true),
            (partial("abandoned"), 9000, false),
            (partial("under way"), 1, true),
            ("model.tenon".into(), 9000, true),
        ];
        for (name, seconds, _) in &files {
            let file = File::create(folder.path().join(name)).unwrap();
            file.set_len(100).unwrap();
            file.set_modified(SystemTime::now() - Duration::from_secs(*seconds)).unwrap();
        }
        trim(folder.path(), 299).unwrap();
        for (name, _, stays) in &files {
            assert_eq!(folder.path().join(name).exists(), *stays, "{name}");
        }
    }
}
