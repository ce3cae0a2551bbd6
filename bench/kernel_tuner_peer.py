"""Compares the sizes of spaces with Kernel Tuner's, and validates T4 output. See kernel-tuner."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import jsonschema
from kernel_tuner.file_utils import output_file_schema
from kernel_tuner.searchspace import Searchspace

EXAMPLES = Path(__file__).parents[1] / "examples/custom"


def hone(*arguments: str | Path) -> Any:
    return json.loads(
        subprocess.run(["hone", *arguments], check=True, stdout=subprocess.PIPE).stdout
    )


def peer_size(file: Path) -> int:
    """Kernel Tuner evaluates the file's values with Python, so give only files that you trust."""
    document = json.loads(file.read_text())
    space = document["ConfigurationSpace"]
    sizes = document["KernelSpecification"].get("ProblemSize", [])
    knobs = {each["Name"]: list(eval(str(each["Values"]))) for each in space["TuningParameters"]}
    conditions = [each["Expression"] for each in space.get("Conditions", [])]
    for axis, size in enumerate(sizes):
        conditions = [text.replace(f"ProblemSize[{axis}]", str(size)) for text in conditions]
    # It would add a limit on a block's threads, which Hone leaves to the device.
    return int(Searchspace(knobs, conditions, max_threads=2**62).size)


def sizes_agree(file: Path) -> bool:
    start = time.monotonic()
    ours = hone("space", file, "--json")["configs"]
    middle = time.monotonic()
    theirs = peer_size(file)
    print(
        f"{file.name}: {ours} configs in {middle - start:.2f} s;",
        f"Kernel Tuner has {theirs} in {time.monotonic() - middle:.2f} s",
    )
    return bool(ours == theirs)


def validate_t4(schema: Any) -> None:
    with tempfile.TemporaryDirectory() as folder:
        database = ["--db", f"{folder}/hone.db"]
        hone("tune", EXAMPLES / "transpose.json", "--trials", "5", "--json", *database)
        # So tight a bound fails some trials.
        layer = "conv c=32 k=32 in=28x28 filter=3 pad=1"
        hone("tune", layer, "--trials", "12", "--max-error", "1e-6", "--json", *database)
        trials = hone("trials", "--format", "t4", *database)
    jsonschema.validate(trials, schema)
    kinds = sorted({each["invalidity"] for each in trials["results"]})
    print(f"T4: {len(trials['results'])} results ({', '.join(kinds)}) are valid")


def main() -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--schema", type=Path, help="in place of Kernel Tuner's copy")
    options = parser.parse_args()
    agreed = [sizes_agree(file) for file in [*sorted(EXAMPLES.glob("*.json")), *options.files]]
    schema = options.schema
    validate_t4(json.loads(schema.read_text()) if schema else output_file_schema("results")[1])
    return 0 if all(agreed) else 1


if __name__ == "__main__":
    sys.exit(main())
