"""Threads, each of which borrows an interpreter and working memory while it runs jobs."""

import itertools
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import cv2

from pisr.runtime.arrays import Scratch
from pisr.runtime.backends import Backend
from pisr.runtime.progress import Progress, Update, no_progress

_MAX_DEFAULT_THREADS = 4


def default_threads() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MAX_DEFAULT_THREADS)


class Worker:
    """What one thread works with. The backend is opened on first use."""

    def __init__(self, open_backend: Callable[[], Backend]) -> None:
        self.scratch, self._open_backend = Scratch(), open_backend
        self._backend: Backend | None = None

    @property
    def backend(self) -> Backend:
        # Not a cached_property, whose lock in Python 3.11 can be left held by a fork.
        self._backend = self._backend or self._open_backend()
        return self._backend


Job = Callable[[Worker], None]


class Pool:
    """At most `threads` workers, however many threads call `run`."""

    def __init__(self, open_backend: Callable[[], Backend], threads: int) -> None:
        self.threads, self._open_backend = threads, open_backend
        self._idle: list[Worker] = []
        # By process: a fork copies locks and executors, but not the threads that would free them.
        self._by_process: dict[int, tuple[threading.Semaphore, ThreadPoolExecutor]] = {}

    def _own(self) -> tuple[threading.Semaphore, ThreadPoolExecutor]:
        return self._by_process.get(os.getpid()) or self._by_process.setdefault(
            os.getpid(), (threading.Semaphore(self.threads), ThreadPoolExecutor(self.threads))
        )

    @contextmanager
    def worker(self) -> Iterator[Worker]:
        with self._own()[0]:
            try:
                worker = self._idle.pop()
            except IndexError:
                worker = Worker(self._open_backend)
            try:
                yield worker
            except cv2.error as error:
                if error.code == cv2.Error.StsNoMem:
                    raise MemoryError(error.err) from error
                raise
            # Not after an error, whose traceback may still hold the interpreter's memory.
            self._idle.append(worker)

    def run(self, jobs: list[Job], progress: Progress = no_progress) -> None:
        """Share out the jobs. Only the calling thread reports progress."""
        waiting, finished, total = iter(jobs), itertools.count(1), len(jobs)

        def work(report: Progress = no_progress) -> None:
            with self.worker() as worker:
                for job in waiting:
                    job(worker)
                    if (done := next(finished)) < total:
                        report(Update("tiles", done, total))

        helpers = []
        try:
            for _ in range(min(self.threads, len(jobs)) - 1):
                with suppress(RuntimeError):  # no thread can start, so this one does it all
                    helpers.append(self._own()[1].submit(work))
            work(progress)
        finally:
            jobs.clear()  # after Ctrl-C, the helpers stop at their next tile
            for helper in helpers:
                if not helper.cancel():
                    helper.result()
        progress(Update("tiles", total, total))
