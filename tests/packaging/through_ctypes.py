"""Drives the shared plug-in library, named by the argument, with no compiler at all."""

import ctypes
import sys

LNW_DONE = 0
LNW_NEVER = 2**63 - 1
Run = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.c_void_p)


class Task(ctypes.Structure):
    _fields_ = [("name", ctypes.c_char_p), ("run", Run), ("defaults", ctypes.c_byte * 256)]


library = ctypes.CDLL(sys.argv[1])
library.lnw_again.restype = ctypes.c_int64
runs: list[int] = []


def run_twice(call: int, job: int) -> int:
    runs.append(job)
    return int(library.lnw_again(ctypes.c_int64(1000))) if runs.count(job) == 1 else LNW_DONE


task = Task(run=Run(run_twice))
sched = ctypes.c_void_p()
assert library.lnw_create(None, ctypes.byref(sched)) == 0
for job in 1, 2:
    status = library.lnw_submit(sched, ctypes.c_uint64(7), ctypes.byref(task), ctypes.c_void_p(job))
    assert status == 0
assert library.lnw_flush(sched, ctypes.c_int64(LNW_NEVER)) == 0
assert library.lnw_destroy(sched) == 0
assert runs == [1, 1, 2, 2], runs
