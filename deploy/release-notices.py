"""Prints the licence notices of everything that goes into the binary. Run it in the workspace's root."""

import json
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

PREFACE = """\
Driftline is built from the crates below and Rust's standard library (MIT OR Apache-2.0). Some crates carry C libraries
that are linked in: OpenSSL (openssl-src), librdkafka (rdkafka-sys), zstd (zstd-sys), zlib (libz-sys) and SQLite
(libsqlite3-sys). SQLite is in the public domain, and zstd is used under its BSD licence and not the GPL.

The list is followed by the licence and notice files of those crates, each distinct text once. A crate that has no such
file is listed with its authors, and the standard text of its licence is among the others.
"""
NOTICE = re.compile(r"(?i)(un)?licen[cs]e|copying|copyright|notice")
# Parts of a crate that are not compiled in.
UNUSED = {"contrib", "debian", "packaging", "perl", "test_data", "tests"}


def output(*command: str) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, encoding="utf-8", check=True).stdout


def crates() -> list[dict[str, Any]]:
    # Build dependencies count, since OpenSSL's source is one.
    tree = output(
        "cargo",
        "tree",
        "--locked",
        "--package=driftline",
        "--features=vendored-openssl",
        "--edges=normal,build",
        "--prefix=none",
    )
    used = {tuple(line.split()[:2]) for line in tree.splitlines()}
    host = output("rustc", "-vV").partition("host: ")[2].split()[0]
    metadata = json.loads(
        output("cargo", "metadata", "--locked", "--format-version=1", "--all-features", f"--filter-platform={host}")
    )
    return [
        crate for crate in metadata["packages"] if crate["source"] and (crate["name"], f"v{crate['version']}") in used
    ]


def notices(crate: dict[str, Any]) -> dict[str, str]:
    """The text of each of its licence files, by path."""
    root = Path(crate["manifest_path"]).parent
    paths = (path.relative_to(root) for path in sorted(root.rglob("*")) if NOTICE.match(path.name) and path.is_file())
    return {
        str(path): (root / path).read_text(encoding="utf-8", errors="replace").strip("\n")
        for path in paths
        if path.suffix != ".rs" and UNUSED.isdisjoint(path.parts)
    }


def main() -> None:
    lines = [PREFACE]
    holders: dict[str, list[str]] = defaultdict(list)
    for crate in crates():
        name, files = f"{crate['name']} {crate['version']}", notices(crate)
        authors = "" if files else f", by {', '.join(crate['authors']) or 'its authors'}"
        lines.append(f"{name}: {crate['license'] or 'see its files'}{authors}")
        for path, text in files.items():
            holders[text].append(f"{name}: {path}")
    for text, files_with_it in holders.items():
        lines += ["", "=" * 80, *files_with_it, "-" * 80, text]
    sys.stdout.buffer.write("\n".join([*lines, ""]).encode())


if __name__ == "__main__":
    main()
