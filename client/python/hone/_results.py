"""What both the programs and libhone give back."""

from dataclasses import dataclass


class Error(Exception):
    """The request was sound, but could not be carried out."""


class BadInputError(Error, ValueError):
    """The request itself is at fault."""


class NoMatchError(Error, LookupError):
    """An exact match was required, and there is none."""


@dataclass(frozen=True, kw_only=True)
class Best:
    """The best known kernel for a workload. Only an exact match has the figures."""

    workload: str
    target: str
    match: str
    cache: str
    family: str
    config: dict[str, int | float | str]
    note: str = ""
    node: str = ""  # A model's step is named after this node.
    verified: bool = False
    time_us: float | None = None
    error: float | None = None
    # Only a client knows these.
    stale: bool | None = None
    doubt: str | None = None
    default_time_us: float | None = None
    trials: int | None = None
