"""Log likelihoods given as C function pointers."""

import ctypes
from typing import Any, NoReturn

import numpy as np

from .model import Likelihood

SIGNATURE = "double f(const double* parameters, int64_t dim, void* data)"


class Compiled(Likelihood):
    """A log likelihood in machine code, which runs on all threads without the GIL.

    Args:
        function: A Numba ``cfunc``, or a ctypes or cffi function pointer, with the signature
            ``double f(const double* parameters, int64_t dim, void* data)``. Several threads call
            it at once.
        data: What the last argument points to: a NumPy array, which is copied in C order with its
            dtype; or a ctypes or cffi object, or an address, which is passed as it is.
    """

    def __init__(self, function: Any, data: Any = None) -> None:
        if not (address := function_address(function)):
            raise TypeError(
                f"function must be a Numba cfunc, or a ctypes or cffi pointer to {SIGNATURE}; got "
                f"{function!r:.80}. Pass a Python function to the sampler directly."
            )
        if not _has_signature(function):
            raise TypeError(f"function must have the signature {SIGNATURE}")
        if isinstance(data, np.ndarray) and not data.dtype.hasobject:
            data = data.copy("C")
        self._function, self._data = function, data  # keeps what the addresses point to alive
        self._address, self._data_address = address, _data_address(data)

    def _build(self, backend: Any, dim: int) -> Any:
        return backend.pointer_likelihood(self._address, dim, self._data_address)

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "a Compiled likelihood holds addresses, which mean nothing in another process; "
            "run it without an executor, or with a ThreadPoolExecutor"
        )

    def __repr__(self) -> str:
        return f"Compiled({self._function!r})"


def _ffi_for(value: Any) -> Any:
    """A cffi interface if `value` is a cffi object, else None."""
    if type(value).__module__ != "_cffi_backend":
        return None
    import cffi

    return cffi.FFI()


def _as_ctypes(function: Any) -> Any:
    """The ctypes function that `function` is, or that a Numba cfunc holds; else None."""
    inner = getattr(function, "ctypes", None) if hasattr(function, "native_name") else function
    return inner if isinstance(inner, ctypes._CFuncPtr) else None  # type: ignore[attr-defined]


def function_address(function: Any) -> int | None:
    """Where a C function starts; None for anything else."""
    if (pointer := _as_ctypes(function)) is not None:
        return ctypes.cast(pointer, ctypes.c_void_p).value
    if (ffi := _ffi_for(function)) and ffi.typeof(function).kind == "function":
        return int(ffi.cast("uintptr_t", function))
    return None


def _has_signature(function: Any) -> bool:
    """False if the declared types are wrong. A function from a ctypes library may declare none."""
    if ffi := _ffi_for(function):
        kind = ffi.typeof(function)
        return (
            kind.result.cname == "double"
            and [argument.kind for argument in kind.args] == ["pointer", "primitive", "pointer"]
            and kind.args[0].item.cname in ("double", "void")
            and kind.args[1].cname not in ("double", "float")
        )
    pointer = _as_ctypes(function)
    if pointer.argtypes is None:
        return True
    if pointer.restype is not ctypes.c_double or len(pointer.argtypes) != 3:
        return False
    first, second, third = (getattr(argument, "_type_", None) for argument in pointer.argtypes)
    is_pointer = not isinstance(third, str) or third in "Pz"
    return first in (ctypes.c_double, "P") and second in tuple("iIlLqQ") and is_pointer


def _data_address(data: Any) -> int:
    if data is None or (type(data) is int and 0 <= data < 1 << 64):
        return data or 0
    if isinstance(data, np.ndarray) and not data.dtype.hasobject:
        return data.ctypes.data
    if ffi := _ffi_for(data):
        return int(ffi.cast("uintptr_t", data))
    if isinstance(data, ctypes._Pointer | ctypes.c_void_p | ctypes.c_char_p):
        return ctypes.cast(data, ctypes.c_void_p).value or 0
    try:
        return ctypes.addressof(data)
    except TypeError:
        raise TypeError(
            "data must be a NumPy array of numbers, a ctypes or cffi object, or an address; "
            f"got {data!r:.80}"
        ) from None
