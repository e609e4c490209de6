"""Process trees on Windows: each child runs in a Job Object that ends with us, however we end."""

import ctypes
import struct
import subprocess
import sys
import threading
from ctypes import wintypes

assert sys.platform == "win32"

_CREATE_SUSPENDED = 0x4
_KILL_ON_JOB_CLOSE = 0x2000
_EXTENDED_LIMIT_INFORMATION = 9
_PROCESS_RIGHTS = 0x0001 | 0x0100 | 0x0800  # terminate, set quota, suspend and resume

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel.CreateJobObjectW.restype = _kernel.OpenProcess.restype = wintypes.HANDLE


class Tree:
    # Suspended, so that it starts nothing before it is in the job.
    CREATION_FLAGS = _CREATE_SUSPENDED | subprocess.CREATE_NEW_PROCESS_GROUP

    def __init__(self, pid: int) -> None:
        self.lock = threading.Lock()
        self.job: wintypes.HANDLE | None = wintypes.HANDLE(_kernel.CreateJobObjectW(None, None))
        limits = ctypes.create_string_buffer(144 if struct.calcsize("P") == 8 else 112)
        struct.pack_into("I", limits, 16, _KILL_ON_JOB_CLOSE)  # LimitFlags follows two 64-bit times
        process = wintypes.HANDLE(_kernel.OpenProcess(_PROCESS_RIGHTS, False, pid))
        try:
            limited = _kernel.SetInformationJobObject(self.job, _EXTENDED_LIMIT_INFORMATION, limits, len(limits))
            if not limited or not _kernel.AssignProcessToJobObject(self.job, process):
                error = ctypes.WinError(ctypes.get_last_error())
                _kernel.TerminateProcess(process, 1)
                raise error
            ctypes.WinDLL("ntdll").NtResumeProcess(process)
        finally:
            _kernel.CloseHandle(process)

    def end(self, gently: bool) -> None:
        with self.lock:
            if self.job:
                _kernel.TerminateJobObject(self.job, 1)

    def close(self) -> None:
        self.end(gently=False)
        with self.lock:
            _kernel.CloseHandle(self.job)
            self.job = None


def start_identity(pid: int) -> str | None:
    """Nothing to record: a job cannot outlive its runner."""
    return None


def end_leftovers(tag: str, recorded: list[tuple[int, str]]) -> list[int]:
    """Nothing is left over: a process cannot leave its job."""
    return []
