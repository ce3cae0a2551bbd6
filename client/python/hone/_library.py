"""The declarations of hone.h and dlpack.h."""

import ctypes
from ctypes import POINTER, c_char_p, c_double, c_int, c_int32, c_int64, c_size_t, c_uint8, c_void_p

from ._programs import PREFIX
from ._results import BadInputError, Error, NoMatchError

CONSTANT, INPUT, OUTPUT = range(3)


class Device(ctypes.Structure):
    _fields_ = (("kind", c_int32), ("number", c_int32))


class DataType(ctypes.Structure):
    _fields_ = (("code", c_uint8), ("bits", c_uint8), ("lanes", ctypes.c_uint16))


class Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device", Device),
        ("ndim", c_int32),
        ("dtype", DataType),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class TensorSpec(ctypes.Structure):
    _fields_ = (
        ("role", c_char_p),
        ("device", Device),
        ("dtype", DataType),
        ("ndim", c_int32),
        ("shape", POINTER(c_int64)),
    )


class Shape(ctypes.Structure):
    _fields_ = (("ndim", c_int32), ("sizes", c_int64 * 24))


BEST_TEXTS = ("workload", "target", "match", "cache", "family", "config", "note")


class Best(ctypes.Structure):
    _fields_ = (
        *((name, c_char_p) for name in BEST_TEXTS),
        ("time_us", c_double),
        ("error", c_double),
        ("node", c_char_p),
    )


PATH = PREFIX / "lib" / "libhone.so.1"
lib = ctypes.CDLL(str(PATH))


def _declare(name: str, result: type | None, *arguments: type) -> None:
    function = getattr(lib, "hone_" + name)
    function.restype = result
    function.argtypes = arguments


_declare("version", c_char_p)
_declare("last_error", c_char_p)
_declare("open", c_int, c_char_p, c_void_p)
_declare("record_misses", c_int, c_void_p, c_char_p)
_declare("lookup", c_int, c_void_p, c_char_p, c_char_p, c_void_p)
_declare("load", c_int, c_void_p, c_char_p, c_char_p, c_void_p)
_declare("kernel_best", POINTER(Best), c_void_p)
_declare("kernel_tensor", POINTER(TensorSpec), c_void_p, c_int, c_size_t)
_declare("kernel_has_ranges", c_int, c_void_p)
for _name in ("kernel_output_shape", "model_output_shape"):
    _declare(_name, c_int, c_void_p, c_void_p, c_size_t, c_size_t, POINTER(Shape))
_declare("pack", c_int, c_void_p, c_void_p, c_size_t, c_void_p, c_void_p)
_declare("run", c_int, c_void_p, c_void_p, c_size_t, c_void_p, c_size_t, c_void_p)
_declare("run_on", c_int, c_void_p, c_void_p, c_size_t, c_void_p, c_size_t, c_void_p)
_declare("model_load", c_int, c_void_p, c_char_p, c_char_p, c_void_p)
_declare("model_tensor", POINTER(TensorSpec), c_void_p, c_int, c_size_t)
_declare("model_step", POINTER(Best), c_void_p, c_size_t)
_declare("model_run", c_int, c_void_p, c_void_p, c_size_t, c_void_p, c_size_t, c_void_p)
_declare("model_run_in", c_int, c_void_p, c_void_p, c_size_t, c_void_p, c_size_t, c_void_p)
_declare("openmp_threads", c_void_p)
for _name in ("close", "best_free", "kernel_free", "layer_free", "model_free"):
    _declare(_name, None, c_void_p)


def check(status: int) -> None:
    if status != 0:
        kind = {2: BadInputError, 3: NoMatchError}.get(status, Error)
        raise kind(lib.hone_last_error().decode(errors="replace"))


def version() -> str:
    return str(lib.hone_version().decode())
