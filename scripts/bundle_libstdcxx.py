"""Gives the programs of an unpacked wheel a libstdc++ of their own.

Usage: bundle_libstdcxx.py LIBRARY FOLDER

conda-forge's gRPC needs a newer libstdc++ than manylinux_2_28 promises, and auditwheel never adds
that library. So this adds it. It keeps its name, so that a GPU's driver shares it: two copies in
one process would confuse each other's locales.

auditwheel takes every version of libstdc++ that a file asks for as a demand on the system. The
files now get the very library that they were linked with, so the demands that manylinux_2_28 does
not meet are dropped. Those symbols then bind by name alone.
"""

import subprocess
import sys
from pathlib import Path

import lief

NAME = "libstdc++.so.6"
NEWEST_IN_MANYLINUX = {"GLIBCXX": (3, 4, 24), "CXXABI": (1, 3, 11)}


def is_too_new(version: str) -> bool:
    family, _, number = version.rpartition("_")
    newest = NEWEST_IN_MANYLINUX.get(family)
    return (
        newest is not None and number[0].isdigit() and tuple(map(int, number.split("."))) > newest
    )


def drop_new_versions(path: Path) -> None:
    binary = lief.ELF.parse(path)
    if binary is None:
        sys.exit(f"bundle_libstdcxx: {path} is not an ELF file")
    demands = binary.find_version_requirement(NAME)
    if demands is None:
        return
    dropped = {
        str(each.name) for each in demands.get_auxiliary_symbols() if is_too_new(str(each.name))
    }
    if not dropped:
        return
    for version in binary.symbols_version:
        if version.has_auxiliary_version and version.symbol_version_auxiliary.name in dropped:
            version.as_global()
    for name in dropped:
        demands.remove_aux_requirement(name)
    binary.write(str(path))


def bundle(library: Path, wheel: Path) -> None:
    programs = sorted(wheel.glob("hone/bin/*"))
    (libraries,) = wheel.glob("*.libs")
    for path in [*programs, *libraries.iterdir()]:
        drop_new_versions(path)
    subprocess.run(["strip", "--strip-unneeded", "-o", libraries / NAME, library], check=True)
    # Unlike a RUNPATH, an RPATH comes before LD_LIBRARY_PATH, where a cluster's modules put theirs.
    folder = f"$ORIGIN/../../{libraries.name}"
    subprocess.run(["patchelf", "--force-rpath", "--set-rpath", folder, *programs], check=True)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    bundle(Path(sys.argv[1]), Path(sys.argv[2]))
