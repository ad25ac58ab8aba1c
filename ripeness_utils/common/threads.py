"""Working through many photos: on all cores, and with only some of them in memory."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

WORKERS = min(os.cpu_count() or 1, 8)  # each may hold a huge photo
TORCH_LOCK = threading.Lock()  # torch uses all cores anyway, and Apple's GPUs take one thread


def in_threads[T](work: Callable[[Any], T], items: Iterable[Any]) -> Iterator[T]:
    """Results in order. Pillow, numpy and ONNX Runtime all free the interpreter as they work."""
    with ThreadPoolExecutor(WORKERS) as pool:
        yield from pool.map(work, items)


def chunks(items: Any, size: int = 1024) -> Iterator[Any]:
    """Slices of a list, an array or a table."""
    return (items[start : start + size] for start in range(0, len(items), size))
