"""Rates the inner loops of the board archive's kernels against a model's own multiply rate."""

import argparse
import json
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

# LLVM has no model of the Cortex-A76, whose pipelines are the Neoverse N1's.
CORES = {"cortex-a53": "neon", "cortex-a55": "dotprod", "neoverse-n1": "dotprod"}
MULTIPLY = re.compile(r"(fmla|fmul|[su]dot|[su]mlal2?|[su]mull2?|mla)\tv")
PRODUCT = re.compile(r"(?!fmul)" + MULTIPLY.pattern)  # An epilogue multiplies too.
BRANCH = re.compile(r"(b|b\.\w+|cbn?z|tbn?z)\t(?:.*, )?([0-9a-f]+) <")
ITERATIONS = 100


def loops_in(library: Path) -> Iterator[list[str]]:
    """Gives each loop without a branch inside, and each other block up to its last product."""
    command = ["aarch64-linux-gnu-objdump", "-d", "--no-show-raw-insn", str(library)]
    block: dict[int, str] = {}
    for address, text in re.findall(
        r"^ +([0-9a-f]+):\t(.*)$", subprocess.check_output(command, text=True), re.MULTILINE
    ):
        if not (branch := BRANCH.match(text)):
            block[int(address, 16)] = text.split("//")[0].strip()
            continue
        start = int(branch[2], 16)
        if start in block:
            yield [*(each for at, each in block.items() if at >= start), text]
        elif products := [at for at, each in block.items() if PRODUCT.match(each)]:
            yield [each for at, each in block.items() if at <= products[-1]]
        block = {}


def cycles(core: str, loop: list[str]) -> float:
    command = ["llvm-mca-19", "-mtriple=aarch64", f"-mcpu={core}", f"-iterations={ITERATIONS}"]
    source = "\n".join(re.sub(r"[0-9a-f]+ <.*", ".", each) for each in loop)
    answer = subprocess.check_output(command, input=source, text=True, stderr=subprocess.DEVNULL)
    return int(re.findall(r"Total Cycles: +(\d+)", answer)[0]) / ITERATIONS


def alone(multiplies: list[str]) -> list[str]:
    """Gives the same multiplies with nothing to wait for, and nothing between them."""
    return [
        re.sub(r"\tv\d+(\S+) v\d+(\S+) v\d+", rf"\tv{8 + at % 24}\1 v0\2 v1", each)
        for at, each in enumerate(multiplies)
    ]


def rating(core: str, library: Path, shows: bool) -> str:
    # A loop goes before its last round, which is a block of its own without the next one's loads.
    loop = max(
        loops_in(library),
        key=lambda each: (sum(map(bool, map(PRODUCT.match, each))), bool(BRANCH.match(each[-1]))),
    )
    multiplies = list(filter(MULTIPLY.match, loop))
    if shows:
        print("\n".join([f"// {core}", *loop]))
    return f"{cycles(core, alone(4 * multiplies)) / 4 / cycles(core, loop):.0%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", type=Path)
    parser.add_argument("--show", action="store_true", help="print the loops too")
    options = parser.parse_args()
    index = json.loads((options.kernels / "index.json").read_text())
    rows: dict[str, list[str]] = {}
    for core, isa in CORES.items():
        for entry in index[isa]:
            if entry["threads"] == 1 and "dtype=b1" not in entry["workload"]:
                family, _, file = entry["kernels"][0]
                figure = rating(core, options.kernels / file, options.show)
                rows.setdefault(entry["workload"], []).append(f"{figure} ({family})")
    print("| Workload |", " | ".join(CORES), "|")
    for workload, figures in rows.items():
        print(f"| {workload} |", " | ".join(figures), "|")


if __name__ == "__main__":
    main()
