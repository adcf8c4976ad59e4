//! What Linux says about the memory of the machine, of the process's cgroups and of the process.

use std::fs;
use std::path::Path;

const KIB: usize = 1 << 10;
const MIN_MARGIN: usize = 8 << 20;
const MAX_MARGIN: usize = 1 << 30;

#[derive(Debug, PartialEq)]
pub(super) struct Usage {
    /// How many more bytes the process can touch, with a margin for the host's own needs.
    pub spare: usize,
    /// The anonymous memory that the process has touched.
    pub resident: usize,
}

/// Where one version of cgroups keeps its figures.
struct Hierarchy {
    mount: &'static str,
    limit: &'static str,
    usage: &'static str,
    /// The keys in `memory.stat` of cached files, which count as used but make way.
    reclaimable: [&'static str; 2],
}

const VERSION_1: Hierarchy = Hierarchy {
    mount: "sys/fs/cgroup/memory",
    limit: "memory.limit_in_bytes",
    usage: "memory.usage_in_bytes",
    reclaimable: ["total_active_file", "total_inactive_file"],
};

const VERSION_2: Hierarchy = Hierarchy {
    mount: "sys/fs/cgroup",
    limit: "memory.max",
    usage: "memory.current",
    reclaimable: ["active_file", "inactive_file"],
};

impl Usage {
    /// Reads the `proc` and `sys` below `root`.
    pub fn read(root: &Path) -> Option<Self> {
        // Before the rest, so that pages which are touched meanwhile count twice rather than not at
        // all.
        let status = fs::read_to_string(root.join("proc/self/status")).ok()?;
        let resident = field(&status, "RssAnon:").or_else(|| field(&status, "VmRSS:"))? * KIB;

        let machine = fs::read_to_string(root.join("proc/meminfo")).ok()?;
        let total = field(&machine, "MemTotal:")? * KIB;
        let available = (field(&machine, "MemAvailable:")? + field(&machine, "SwapFree:")?) * KIB;
        let mut spare = available.saturating_sub(margin(total));

        // A kernel without cgroups has no such file.
        let groups = fs::read_to_string(root.join("proc/self/cgroup")).unwrap_or_default();
        for line in groups.lines() {
            let Some((hierarchy, path)) = memory_group(line) else { continue };
            // The limit of each enclosing group holds too. In a container, only the outermost
            // folder may exist.
            for group in Path::new(path.trim_start_matches('/')).ancestors() {
                let folder = root.join(hierarchy.mount).join(group);
                if let Some(left) = hierarchy.spare(&folder, total) {
                    spare = spare.min(left);
                }
            }
        }
        Some(Self { spare, resident })
    }
}

impl Hierarchy {
    /// What a group has to spare, if it is limited to less than the machine's `total`.
    fn spare(&self, folder: &Path, total: usize) -> Option<usize> {
        let read = |name| fs::read_to_string(folder.join(name)).ok();
        // No limit is spelled `max`, or as a huge number.
        let limit = read(self.limit)?.trim().parse::<usize>().ok()?;
        if limit >= total {
            return None;
        }
        let usage = read(self.usage)?.trim().parse::<usize>().ok()?;
        let reclaimable: usize = match read("memory.stat") {
            Some(statistics) => {
                self.reclaimable.iter().filter_map(|key| field(&statistics, key)).sum()
            }
            None => 0,
        };
        Some((limit + reclaimable).saturating_sub(usage + margin(limit)))
    }
}

/// The group that a line `number:controllers:path` names, if that group can limit memory.
fn memory_group(line: &str) -> Option<(&'static Hierarchy, &str)> {
    let (_, rest) = line.split_once(':')?;
    let (controllers, path) = rest.split_once(':')?;
    if controllers.is_empty() {
        Some((&VERSION_2, path))
    } else if controllers.split(',').any(|name| name == "memory") {
        Some((&VERSION_1, path))
    } else {
        None
    }
}

/// What runs leave of `total` bytes, for page tables, compilations and the host.
fn margin(total: usize) -> usize {
    (total / 16).clamp(MIN_MARGIN, MAX_MARGIN)
}

/// The number after `key` on the line that starts with it.
fn field(text: &str, key: &str) -> Option<usize> {
    let line = text.lines().find(|line| line.split_whitespace().next() == Some(key))?;
    line.split_whitespace().nth(1)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: usize = 1 << 20;

    fn spare_mebibytes(files: &[(&str, &str)]) -> usize {
        let root = tempfile::tempdir().unwrap();
        let machine = [
            ("proc/self/status", "VmRSS:\t9 kB\nRssAnon:\t4 kB\n"),
            ("proc/meminfo", "MemTotal: 16777216 kB\nMemAvailable: 8388608 kB\nSwapFree: 0 kB\n"),
        ];
        for (name, text) in machine.iter().chain(files) {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        let usage = Usage::read(root.path()).unwrap();
        assert_eq!(usage.resident, 4096);
        usage.spare / MIB
    }

    #[test]
    fn without_a_cgroup_the_machine_decides() {
        assert_eq!(spare_mebibytes(&[]), 8192 - 1024);
    }

    #[test]
    fn an_enclosing_group_limits_and_its_cached_files_make_way() {
        let files = [
            ("proc/self/cgroup", "0::/pod/app\n"),
            ("sys/fs/cgroup/pod/app/memory.max", "max\n"),
            ("sys/fs/cgroup/pod/memory.max", "1073741824\n"),
            ("sys/fs/cgroup/pod/memory.current", "536870912\n"),
            ("sys/fs/cgroup/pod/memory.stat", "inactive_file 104857600\nactive_file 1048576\n"),
        ];
        assert_eq!(spare_mebibytes(&files), 1024 - 512 + 101 - 64);
    }

    #[test]
    fn a_container_of_version_1_sees_only_its_own_group() {
        let files = [
            ("proc/self/cgroup", "5:cpu:/\n4:memory:/docker/abc\n0::/\n"),
            ("sys/fs/cgroup/memory/memory.limit_in_bytes", "268435456\n"),
            ("sys/fs/cgroup/memory/memory.usage_in_bytes", "104857600\n"),
        ];
        assert_eq!(spare_mebibytes(&files), 256 - 100 - 16);
    }
}
