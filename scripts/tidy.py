"""Runs clang-tidy on the build's units, and remembers each that passed.

A unit is known by its text with all that it includes, its flags, the checks and clang-tidy's
version. No path of the clone is part of that, so one cache serves every clone.

Standard input may list further runs, one a line: OPTION... FILE -- FLAG...
"""

import argparse
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ["HONE_CHECKS_CACHE"]) / "tidy"
GENERATED = re.compile(r"\.pb\.cc$|/embedded_\w+\.cc$|\.c$")
TIDY = "clang-tidy-22"
COMPILER = "clang++-22"
# Clang's own omp.h comes with a runtime that would replace the one which the tests use.
GCC_HEADERS = subprocess.check_output(["g++", "-print-file-name=include"], text=True).strip()
COMPILER_ONLY = {"-Wno-subobject-linkage"}


@dataclass
class Run:
    options: list[str]
    file: str
    flags: list[str]

    def members(self) -> set[str]:
        """Gives the repository's files that this run compiles."""
        if "/units/" not in self.file:
            return {os.path.relpath(self.file, ROOT)}
        return set(re.findall(r'#include "(.*?)"', Path(self.file).read_text()))


def runs_of_build() -> list[Run]:
    runs = []
    for entry in json.loads((ROOT / "build/compile_commands.json").read_text()):
        if GENERATED.search(entry["file"]):
            continue
        words = shlex.split(entry["command"])
        flags = [word for word in words[1 : words.index("-o")] if word not in COMPILER_ONLY]
        runs.append(Run(["--config-file=.clang-tidy"], entry["file"], flags))
    return runs


def run_of_line(line: str) -> Run:
    words = shlex.split(line)
    end = words.index("--")
    return Run(words[: end - 1], words[end - 1], words[end + 1 :])


def findings(run: Run, common: bytes) -> str:
    """Gives what clang-tidy says of the run, which is nothing if it passes."""
    # GCC's own library calls what it has deprecated, and GCC reports any such call of ours.
    flags = [*run.flags, "-idirafter", GCC_HEADERS, "-Wno-deprecated-declarations"]
    command = [TIDY, "--quiet", *run.options, run.file, "--", *flags]
    expand = [COMPILER, "-E", "-frewrite-includes", *flags, run.file]
    text = subprocess.run(expand, capture_output=True, check=False).stdout
    identity = (common + shlex.join(command).encode() + text).replace(bytes(ROOT), b"")
    stamp = CACHE / hashlib.sha256(identity).hexdigest()
    if text and stamp.exists():
        return ""
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        return f"{run.file}:\n{result.stdout}{result.stderr}"
    stamp.touch()
    return ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", help="the source files to check")
    wanted = set(parser.parse_args().files)
    runs = runs_of_build() + [run_of_line(line) for line in sys.stdin]
    runs = [run for run in runs if run.members() & wanted]
    missed = wanted.difference(*(run.members() for run in runs))
    for file in sorted(missed):
        print(f"{file}: no target and no line of scripts/lint-kernels compiles it")

    CACHE.mkdir(parents=True, exist_ok=True)
    common = subprocess.check_output([TIDY, "--version"]).splitlines()[0]
    for config in (".clang-tidy", "kernels/cpu/device/.clang-tidy"):
        common += (ROOT / config).read_bytes()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        reports = "".join(pool.map(lambda run: findings(run, common), runs))
    print(reports, end="")
    return 1 if reports or missed else 0


if __name__ == "__main__":
    sys.exit(main())
