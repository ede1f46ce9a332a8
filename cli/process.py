"""Savings that only a program, and not a library, may make."""

import ctypes
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

# glibc's M_TRIM_THRESHOLD, M_TOP_PAD and M_MMAP_THRESHOLD. By default it returns each of numpy's
# short-lived arrays to the kernel, and the page faults take a tenth of a large run.
_MALLOC_OPTIONS = {-1: 256 << 20, -2: 64 << 20, -3: 32 << 20}


class _Unneeded:
    """Hides slow modules that pyarrow and DuckDB import if they can, and that no command needs."""

    NAMES = ("pandas", "pyarrow._azurefs", "pyarrow._gcsfs", "pyarrow._hdfs", "pyarrow._s3fs")

    @classmethod
    def find_spec(cls, name: str, *_: object) -> None:
        if name in cls.NAMES:
            raise ModuleNotFoundError(f"the command line does without {name}", name=name)


@contextmanager
def own_process() -> Iterator[None]:
    sys.meta_path.insert(0, _Unneeded)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin after loading
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        for option, value in _MALLOC_OPTIONS.items():
            mallopt(option, value)
    gc.set_threshold(100_000)  # imports make many objects and almost no garbage
    try:
        yield
    finally:
        gc.freeze()  # nor need they be searched for cycles at exit
