"""A disk that fails on cue, placed under the real SQLite as a VFS. It knows which writes have been synced."""

import _sqlite3
import ctypes
import os
import sqlite3
import threading
from collections import defaultdict
from contextlib import contextmanager
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int, c_int64, c_void_p
from pathlib import Path

KILL, POWER_CUT, IO_ERROR, FULL = FAULTS = ("kill", "power cut", "I/O error", "full")
FULL_FOR_WRITES = 4

SQLITE = ctypes.CDLL(getattr(_sqlite3, "__file__", None))
Open = CFUNCTYPE(c_int, c_void_p, c_void_p, c_void_p, c_int, c_void_p)
Delete = CFUNCTYPE(c_int, c_void_p, c_char_p, c_int)
Write = CFUNCTYPE(c_int, c_void_p, c_void_p, c_int, c_int64)
Truncate = CFUNCTYPE(c_int, c_void_p, c_int64)
Sync = CFUNCTYPE(c_int, c_void_p, c_int)


class Vfs(ctypes.Structure):
    _fields_ = [
        *[(name, c_int) for name in ("version", "file_size", "longest_path")],
        *[("next", c_void_p), ("name", c_char_p), ("data", c_void_p), ("open", Open), ("delete", Delete)],
        ("others", c_void_p * 14),
    ]


class Methods(ctypes.Structure):
    _fields_ = [
        *[("version", c_int), ("close", c_void_p), ("read", c_void_p)],
        *[("write", Write), ("truncate", Truncate), ("sync", Sync), ("others", c_void_p * 13)],
    ]


class Disk:
    """Each write, truncation, deletion and sync in `folder` is a step. `fault` strikes at step number `at`."""

    def __init__(self, folder, fault=None, at=0):
        self.folder, self.fault, self.at = Path(folder), fault, at
        self.steps, self.is_dead, self.refusals = 0, False, 0
        self._lock = threading.Lock()
        self._take_stock()

    def _take_stock(self):
        self._synced = defaultdict(bytearray, {path: bytearray(path.read_bytes()) for path in self._files()})
        self._unsynced = defaultdict(list)

    def _files(self):
        return [path for end in ("", "-wal", "-shm", "-journal") if (path := self.folder / f"basketd.db{end}").exists()]

    def _step(self, takes_room=False):
        """SQLite's result code."""
        self.steps += 1
        if self.steps == self.at:
            self.is_dead = self.fault in (KILL, POWER_CUT)
            self.refusals = FULL_FOR_WRITES if self.fault == FULL else 0
            if self.fault == IO_ERROR:
                return sqlite3.SQLITE_IOERR
        if self.refusals and takes_room:
            self.refusals -= 1
            return sqlite3.SQLITE_FULL
        return sqlite3.SQLITE_IOERR if self.is_dead else sqlite3.SQLITE_OK

    def change(self, path, offset, data, do):
        """Without `data`, a truncation."""
        with self._lock:
            if not (code := self._step(takes_room=data is not None) or do()):
                self._unsynced[path].append((offset, data))
            return code

    def sync(self, path):
        """It has two steps: the fault may also come once the data is safe, before anybody has heard so."""
        with self._lock:
            if code := self._step():
                return code
            _apply(self._synced[path], self._unsynced.pop(path, []))
            return self._step()

    def delete(self, path, do):
        with self._lock:
            if not (code := self._step() or do()):
                self._synced.pop(path, None)
                self._unsynced.pop(path, None)
            return code

    def reboot(self, chance):
        """Leave the files as the fault left them. A power cut keeps none, or any few, of the unsynced writes."""
        share = 1 if self.fault == KILL else chance.choice([0, 0, 0.5, 0.9])
        for path, changes in self._unsynced.items():
            _apply(self._synced[path], [change for change in changes if chance.random() < share])
        for path in self._files():
            path.unlink()
        for path, content in self._synced.items():
            if path.name.startswith("basketd.db") and not path.name.endswith("-shm"):
                path.write_bytes(content)
        self.is_dead = False
        self._take_stock()


def _apply(content, changes):
    for offset, data in changes:
        content.extend(bytes(max(0, offset - len(content))))
        if data is None:
            del content[offset:]
        else:
            content[offset : offset + len(data)] = data


class _Shim:
    """SQLite's own Unix VFS, with a detour for the files of the disk that is mounted."""

    def __init__(self):
        SQLITE.sqlite3_vfs_find.restype = POINTER(Vfs)
        self.real = SQLITE.sqlite3_vfs_find(None).contents
        self.vfs = Vfs.from_buffer_copy(self.real)
        self.vfs.name, self.vfs.open, self.vfs.delete = b"faulty", Open(self.open), Delete(self.delete)
        self.disk, self.files, self.methods = None, {}, {}

    def open(self, vfs, name, file, flags, granted):
        code = self.real.open(vfs, name, file, flags, granted)
        path = Path(os.fsdecode(ctypes.string_at(name))) if name else None
        if not code and path and self.disk and path.parent == self.disk.folder:
            methods = c_void_p.from_address(file)
            if methods.value not in self.methods:
                self.methods[methods.value] = self.detour(Methods.from_address(methods.value))
            self.files[file], methods.value = (self.disk, path), ctypes.addressof(self.methods[methods.value])
        return code

    def delete(self, vfs, name, sync):
        path = Path(os.fsdecode(name))
        if self.disk and path.parent == self.disk.folder and path.exists():
            return self.disk.delete(path, lambda: self.real.delete(vfs, name, 0))
        return self.real.delete(vfs, name, sync)

    def detour(self, real):
        def write(file, data, size, offset):
            disk, path = self.files[file]
            return disk.change(path, offset, ctypes.string_at(data, size), lambda: real.write(file, data, size, offset))

        def truncate(file, size):
            disk, path = self.files[file]
            return disk.change(path, size, None, lambda: real.truncate(file, size))

        def sync(file, _):
            disk, path = self.files[file]
            return disk.sync(path)

        methods = Methods.from_buffer_copy(real)
        methods.write, methods.truncate, methods.sync = Write(write), Truncate(truncate), Sync(sync)
        return methods


_SHIM = _Shim()  # connections may outlive a test, so it lives as long as the process


@contextmanager
def mounted(disk):
    _SHIM.disk = disk
    SQLITE.sqlite3_vfs_register(ctypes.byref(_SHIM.vfs), 1)
    try:
        yield disk
    finally:
        SQLITE.sqlite3_vfs_register(ctypes.byref(_SHIM.real), 1)
        _SHIM.disk = None
