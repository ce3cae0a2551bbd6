"""What every step of the report gets, and how it says that it cannot run or has failed."""

import importlib
import json
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

SKIPPED = 77  # A step's process ends with this status if the machine lacks something for it.


class SkippedError(Exception):
    pass


class FailedError(Exception):
    pass


@dataclass(frozen=True)
class Step:
    name: str
    seconds: float  # It should be done by then.
    out: Path
    suites: Path

    @property
    def database(self) -> Path:
        return self.out / "hone.db"

    def hone(self, *arguments: object) -> Any:
        """Runs a command on the GPU. Its remarks go to the step's log, and its JSON beside that."""
        command = ["hone", *map(str, arguments), "--target=cuda", f"--db={self.database}", "--json"]
        done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
        (self.out / f"{self.name}-{arguments[0]}.json").write_text(done.stdout)
        if not done.stdout:
            raise FailedError(f"hone {arguments[0]} ended with the status {done.returncode}")
        return json.loads(done.stdout)

    def is_emulated(self) -> bool:
        return str(self.hone("best", "gemm m=1 n=1 k=1")["target"]).endswith("-emulated")


def needed(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise SkippedError(f"Python has no {module}") from error


def require_close(what: str, ours: NDArray[Any], exact: NDArray[Any], bound: float) -> None:
    error = float(np.abs(ours.astype(np.float64) - exact).max() / np.abs(exact).max())
    print(f"{what}: the error is {error:.1e} of the largest output")
    if not error <= bound:
        raise FailedError(f"that is over the bound of {bound}")
