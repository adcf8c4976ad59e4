"""Runs damaged copies of the cases' models. Each may run or be refused, but not crash, hang or fail internally."""

from __future__ import annotations

import argparse
import json
import random
import re
import resource
import shutil
import subprocess
import sys
from pathlib import Path

LARGEST_FILE = 100_000
ODD_BYTES = [0, 1, 2, 3, 4, 7, 9, 0x7F, 0x80, 0xFF]
ODD_NUMBERS = [b"0", b"1", b"2", b"3", b"-1", b"33", b"4611686018427387904", b"-9223372036854775808"]


def damaged(data: bytes, rng: random.Random) -> bytes:
    """Mostly changes a small number, which leaves the file well formed and so reaches past its reader."""
    numbers = [found.span() for found in re.finditer(rb"-?\d+", data)]
    small = [found.start() for found in re.finditer(rb"[\x00-\x09\xff]", data)]
    at = rng.randrange(len(data))
    if data.isascii() and b"\0" not in data and numbers and rng.random() < 0.8:
        start, end = rng.choice(numbers)
        return data[:start] + rng.choice(ODD_NUMBERS) + data[end:]
    if small and rng.random() < 0.7:
        at = rng.choice(small)
    return (
        data[:at] + bytes([rng.choice([*ODD_BYTES, data[at] ^ 1, data[at] ^ 2, rng.randrange(256)])]) + data[at + 1 :]
    )


def confine() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))


def fault(tenon: str, case: Path, folder: Path, rng: random.Random) -> str | None:
    description = json.loads((case / "case.json").read_text())
    shutil.copytree(case, folder)
    model = folder / description["model"]
    file = rng.choice([path for path in [model, *sorted(model.rglob("*"))] if path.is_file() and path.stat().st_size])
    file.write_bytes(damaged(file.read_bytes(), rng))
    command = [tenon, "run", str(model), "--inputs", str(folder / "0.in.npz"), "--threads", "1", "--timeout", "1s"]
    command += ["--fetch", ",".join(description["outputs"])] if "outputs" in description else []
    command += ["--feed", ",".join(description["feed"])] if "feed" in description else []
    done = subprocess.run([*command, "--memory-limit", "256MiB"], capture_output=True, preexec_fn=confine, check=False)
    if done.returncode in (0, 1) and b"internal error" not in done.stderr:
        shutil.rmtree(folder)
        return None
    return f"{file}: exit status {done.returncode}: {done.stderr[:300]!r}"


def is_usable(case: Path) -> bool:
    sizes = [path.stat().st_size for path in case.rglob("*") if path.is_file() and path.suffix != ".npz"]
    return (case / "0.out.npz").exists() and max(sizes) <= LARGEST_FILE


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("end", type=int, help="the seed after the last")
    parser.add_argument("folder", type=Path, help="where the copies that show a fault are kept")
    parser.add_argument("cases", type=Path, nargs="+", help="folders with cases below them")
    parser.add_argument("--tenon", default="tenon", help="the command line to test")
    args = parser.parse_args()
    cases = [path.parent for root in args.cases for path in sorted(root.rglob("case.json")) if is_usable(path.parent)]
    count = 0
    for tried, seed in enumerate(range(args.first, args.end), 1):
        rng = random.Random(seed)
        if found := fault(args.tenon, rng.choice(cases), args.folder / str(seed), rng):
            count += 1
            print(found)
        if tried % 200 == 0 or seed + 1 == args.end:
            print(f"{tried} files, {count} faults", flush=True)
    return int(count > 0)


if __name__ == "__main__":
    sys.exit(main())
