"""What is measured, and for how long it is tuned."""

import json
import random
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).parents[1] / "suites"
# Each sample has a seed and a size. It has no shape of a suite, or of a sample before it.
SAMPLES = {"sample": (1, 30), "fresh": (4, 60)}
MOST_MACS = 2 * 10**9
LONGEST_SUM = 10**5  # Beyond this, the peers' copies of the operands fill the memory.


@dataclass(frozen=True)
class Suite:
    name: str
    summed: bool = False  # By count. Otherwise its figure is a geometric mean.
    isa: str | None = None
    onednn_only: bool = False
    without: tuple[str, ...] = ()  # Peers that take too long.
    with_untuned: bool = False

    @property
    def title(self) -> str:
        return self.name + (f"-{self.isa}" if self.isa else "")


# A workload is tuned and timed once, in the first suite that has it.
SUITES = [
    Suite("dense3x3"),
    Suite("resnet18", summed=True, without=("tvm",)),
    Suite("resnet50", summed=True, without=("tvm",)),
    Suite("grouped"),
    Suite("mobile"),
    Suite("gemm"),
    Suite("int8"),
    Suite("deconv", without=("tvm",)),
    Suite("audio", without=("tvm",)),
    Suite("f16", without=("tvm",)),
    Suite("bf16", without=("tvm",)),
    Suite("forms", without=("tvm",)),
    Suite("bits", onednn_only=True),
    Suite("dense3x3", isa="avx2", onednn_only=True),
    Suite("gemm", isa="avx2", onednn_only=True),
    Suite("sample", without=("tvm",)),
    Suite("fresh", without=("tvm",), with_untuned=True),
]


def hone(*arguments: str | Path) -> Any:
    done = subprocess.run(["hone", *arguments, "--json"], capture_output=True, text=True)
    if done.returncode != 0:
        raise RuntimeError(done.stderr[-4000:])
    return json.loads(done.stdout)


def listed(*inputs: str | Path) -> list[dict[str, Any]]:
    return list(hone("workloads", *inputs)["workloads"])


def is_moderate(listing: dict[str, Any]) -> bool:
    length = re.search(r" k=(\d+)", listing["workload"])
    return listing["macs"] <= MOST_MACS and length is not None and int(length[1]) <= LONGEST_SUM


def sample_of(name: str, shapes: Path) -> list[dict[str, Any]]:
    """Of the shapes that no suite has, with convolutions at batch 1."""
    texts = {each["workload"] for each in listed(*sorted(shapes.iterdir()))}
    single = sorted({re.sub(r"^conv n=\d+", "conv n=1", text) for text in texts})
    known = {each["workload"] for each in listed(*FOLDER.iterdir())}
    pool = {
        each["workload"]: each | {"count": 1}
        for each in listed(*single)
        if each["workload"] not in known and is_moderate(each)
    }
    drawn = {}
    for title, (seed, size) in SAMPLES.items():
        drawn[title] = [pool.pop(text) for text in random.Random(seed).sample(list(pool), size)]
    return drawn[name]


def workloads_of(suite: Suite, shapes: Path | None) -> list[dict[str, Any]]:
    if suite.name not in SAMPLES:
        return listed(FOLDER / f"{suite.name}.txt")
    return sample_of(suite.name, shapes) if shapes else []
