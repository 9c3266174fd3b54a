import time
from types import SimpleNamespace

from cupy.cuda import runtime
from tests.standins import worker_hooks

device = SimpleNamespace(get_cublas_handle=lambda: 0)


class Device:
    compute_capability = worker_hooks.setting("capability", "90")

    def __init__(self, index):
        worker_hooks.use_card(index)
        runtime.raise_sticky_error()

    def use(self):
        worker_hooks.join_process_list()


class Stream:
    ptr = 0

    def use(self):
        pass


class Event:
    def record(self, stream):
        self._at = time.perf_counter()

    def synchronize(self):
        runtime.deviceSynchronize()


def get_elapsed_time(start_event, end_event):
    return worker_hooks.steady_ms() or 1000 * (end_event._at - start_event._at)
