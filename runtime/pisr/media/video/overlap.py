"""Run one stage of a pipeline ahead of the next, in a thread of its own."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")


@contextmanager
def ahead(items: Iterator[T], depth: int) -> Iterator[Iterator[T]]:
    """The same items, none of which may be None, made up to `depth` before they are asked for."""
    pool = ThreadPoolExecutor(1)

    def results() -> Iterator[T]:
        pending = deque(pool.submit(next, items, None) for _ in range(depth))
        while (item := pending.popleft().result()) is not None:
            pending.append(pool.submit(next, items, None))
            yield item

    try:
        yield results()
    finally:
        pool.shutdown(cancel_futures=True)
