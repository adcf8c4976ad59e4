//! Tells whether files have changed, without reading them.

use std::fs::Metadata;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use walkdir::WalkDir;

use super::layout::is_hidden;

#[derive(Clone, Copy, PartialEq)]
pub struct Fingerprint(u64);

impl Fingerprint {
    /// Of all the files at and below `paths`, through links. A path need not exist.
    pub fn of(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        let mut hasher = DefaultHasher::new();
        for path in paths {
            let walk = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
            for entry in walk.filter_entry(|entry| !is_hidden(entry.path())) {
                // What cannot be read counts as absent, and the loader will say why.
                let Ok(entry) = entry else {
                    continue;
                };
                entry.path().hash(&mut hasher);
                if let Some(file) = entry.path().metadata().ok().filter(Metadata::is_file) {
                    hash_file(&file, &mut hasher);
                }
            }
        }
        Self(hasher.finish())
    }
}

fn hash_file(file: &Metadata, hasher: &mut DefaultHasher) {
    (file.len(), file.modified().ok()).hash(hasher);
    // A copy can keep the size and the time of modification, but not these.
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        (file.ino(), file.ctime(), file.ctime_nsec()).hash(hasher);
    }
}
