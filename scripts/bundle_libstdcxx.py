"""Gives the programs of an unpacked wheel a libstdc++ of their own.

Usage: bundle_libstdcxx.py LIBRARY FOLDER

conda-forge's gRPC needs a newer libstdc++ than manylinux_2_28 promises, and auditwheel never adds
that library. So this adds it. It keeps its name, so that a GPU's driver shares it: two copies in one
process would confuse each other's locales.

auditwheel takes every version of libstdc++ that a file asks for as a demand on the system. The files
now get the very library that they were linked with, so those demands are dropped.
"""

import subprocess
import sys
from pathlib import Path

import lief

NAME = "libstdc++.so.6"


def bundle(library: Path, wheel: Path) -> None:
    programs = sorted(wheel.glob("hone/bin/*"))
    (libraries,) = wheel.glob("*.libs")
    for path in [*programs, *libraries.iterdir()]:
        binary = lief.ELF.parse(path)
        if binary is None:
            sys.exit(f"bundle_libstdcxx: {path} is not an ELF file")
        if binary.remove_version_requirement(NAME):
            binary.write(str(path))
    subprocess.run(["strip", "--strip-unneeded", "-o", libraries / NAME, library], check=True)
    # Unlike a RUNPATH, an RPATH comes before LD_LIBRARY_PATH, where a cluster's modules put theirs.
    folder = f"$ORIGIN/../../{libraries.name}"
    subprocess.run(["patchelf", "--force-rpath", "--set-rpath", folder, *programs], check=True)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    bundle(Path(sys.argv[1]), Path(sys.argv[2]))
