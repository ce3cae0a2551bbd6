"""What is measured, and for how long it is tuned."""

import json
import random
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).parents[1] / "suites"
SAMPLE, SEED, MOST_MACS = 30, 1, 2 * 10**9
LONGEST_SUM = 10**5  # Beyond this, the peers' copies of the operands fill the memory.


@dataclass(frozen=True)
class Suite:
    name: str
    summed: bool = False  # By count. Otherwise its figure is a geometric mean.
    isa: str | None = None
    onednn_only: bool = False
    without: tuple[str, ...] = ()  # Peers that take too long.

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
    Suite("bits", onednn_only=True),
    Suite("dense3x3", isa="avx2", onednn_only=True),
    Suite("gemm", isa="avx2", onednn_only=True),
    Suite("sample", without=("tvm",)),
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


def sample_of(shapes: Path) -> list[dict[str, Any]]:
    """Of the shapes that no suite has, with convolutions at batch 1."""
    texts = {each["workload"] for each in listed(*sorted(shapes.iterdir()))}
    single = sorted({re.sub(r"^conv n=\d+", "conv n=1", text) for text in texts})
    known = {each["workload"] for each in listed(*FOLDER.iterdir())}
    pool = {
        each["workload"]: each | {"count": 1}
        for text in single
        for each in listed(text)
        if each["workload"] not in known and is_moderate(each)
    }
    return random.Random(SEED).sample(list(pool.values()), SAMPLE)


def workloads_of(suite: Suite, shapes: Path | None) -> list[dict[str, Any]]:
    if suite.name != "sample":
        return listed(FOLDER / f"{suite.name}.txt")
    return sample_of(shapes) if shapes else []
