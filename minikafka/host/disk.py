"""Files as a log needs them: appended to, read by position, cut short, and rarely synced.

Writes go to the page cache on the event loop, which takes microseconds. An fsync is slow, and so is
a large read of old data; both run in a thread. Each file knows how much of it is synced, which is
what a power cut would leave.
"""

import asyncio
import contextlib
import errno
import os
import shutil
from collections.abc import Awaitable
from typing import Final

from mypy_extensions import mypyc_attr

# Below this size a plain read is as quick as sendfile, and holds no descriptor open.
MIN_SLICE_BYTES: Final = 128 * 1024
READ_WITHOUT_WAITING: Final[int] = getattr(os, "RWF_NOWAIT", 0)  # Not every Python on Linux has it.


@mypyc_attr(allow_interpreted_subclasses=True)
class Disk:
    def __init__(self, *, durable: bool = True, max_open_files: int = 128) -> None:
        """A disk whose data is thrown away at exit need not be `durable`, and skips fsync."""
        self.durable = durable
        self.unsynced: dict[File, None] = {}
        self._max_open_files = max_open_files
        self._open: dict[File, None] = {}
        self._locks: list[Descriptor] = []
        self._revoked = False

    def open(self, path: str) -> "File":
        """Open a file, creating it if need be."""
        return File(self, path)

    def append_gate(self, directory: str, size: int) -> Awaitable[None] | None:
        """What an append to this directory must wait for. On a healthy disk, nothing."""
        return None

    def read_file(self, path: str) -> bytes | None:
        self.check(path, writing=False)
        try:
            with open(path, "rb") as file:
                return file.read()
        except FileNotFoundError:
            return None

    def write_file(self, path: str, data: bytes) -> None:
        """Replace a small file in one step, so that a crash leaves the old one or the new."""
        self.check(path, writing=True)
        with open(f"{path}.tmp", "wb") as file:
            file.write(data)
        os.replace(f"{path}.tmp", path)

    async def sync(self, *paths: str) -> None:
        """Force files or directories to the device."""
        self.check(paths[0], writing=True)
        if self.durable:
            await asyncio.get_running_loop().run_in_executor(None, _fsync, paths)

    def list_directory(self, path: str) -> list[str]:
        self.check(path, writing=False)
        return sorted(os.listdir(path))

    def make_directory(self, path: str, *, exist_ok: bool = True) -> None:
        self.check(path, writing=True)
        os.makedirs(path, exist_ok=exist_ok)

    def rename(self, path: str, new_path: str) -> None:
        self.check(path, writing=False)
        os.replace(path, new_path)

    def remove(self, path: str) -> None:
        """Remove a file or a whole directory, if it exists."""
        self.check(path, writing=False)
        with contextlib.suppress(FileNotFoundError):
            (shutil.rmtree if os.path.isdir(path) else os.unlink)(path)

    def usage(self, path: str) -> tuple[int, int]:
        """Total and usable bytes of the volume."""
        usage = shutil.disk_usage(path)
        return usage.total, usage.free

    def lock(self, path: str) -> bool:
        """Hold a lock until this disk is revoked or the process ends. False if it is taken."""
        import fcntl

        self._locks.append(descriptor := Descriptor(path))
        try:
            fcntl.flock(descriptor.number, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def check(self, path: str, *, writing: bool) -> None:
        """Raise the OSError that this access would meet. `writing` means that it needs space."""
        if self._revoked:
            raise OSError(errno.EIO, "The node is dead", path)

    def revoke(self) -> None:
        self._revoked = True
        self._locks.clear()
        for file in list(self._open):
            self.release(file)

    def acquire(self, file: "File", *, create: bool = False) -> "Descriptor":
        """Descriptors are cached, so that thousands of partitions fit under a low `ulimit -n`."""
        self.check(file.path, writing=False)
        if len(self._open) >= self._max_open_files:
            self.release(next(iter(self._open)))
        file.descriptor = Descriptor(file.path, create=create)
        self._open[file] = None
        return file.descriptor

    def release(self, file: "File") -> None:
        file.descriptor = None
        self._open.pop(file, None)


@mypyc_attr(allow_interpreted_subclasses=True)
class File:
    def __init__(self, disk: Disk, path: str) -> None:
        self.path = path
        self.descriptor: Descriptor | None = None
        self.truncations = 0
        self._disk = disk
        status = os.fstat(disk.acquire(self, create=True).number)
        self.size = self.synced_size = status.st_size
        self.modified_ms = status.st_mtime_ns // 1_000_000  # When it was opened.

    def append(self, data: bytes | bytearray | memoryview) -> None:
        """Append all of `data` or none of it."""
        self._disk.check(self.path, writing=True)
        number = (self.descriptor or self._disk.acquire(self)).number
        try:
            written = os.pwrite(number, data, self.size)
            while written < len(data):
                written += os.pwrite(number, data[written:], self.size + written)
        except OSError:
            os.ftruncate(number, self.size)
            raise
        self.size += written
        self._disk.unsynced[self] = None

    def read(self, position: int, size: int) -> bytes:
        self._disk.check(self.path, writing=False)
        return os.pread((self.descriptor or self._disk.acquire(self)).number, size, position)

    def slice(self, position: int, size: int) -> "bytes | FileSlice":
        """Bytes for a socket. They stay readable if the file is deleted meanwhile."""
        if size < MIN_SLICE_BYTES:
            return self.read(position, size)
        self._disk.check(self.path, writing=False)
        return FileSlice(self, self.descriptor or self._disk.acquire(self), position, size)

    def truncate(self, size: int) -> None:
        if size < self.size:
            os.ftruncate((self.descriptor or self._disk.acquire(self)).number, size)
            self.size = size
            self.synced_size = min(self.synced_size, size)
            self.truncations += 1

    async def sync(self) -> None:
        size, truncations = self.size, self.truncations
        await self._disk.sync(self.path)
        if truncations == self.truncations:
            self.synced_size = max(self.synced_size, size)
        if self.synced_size == self.size:
            self._disk.unsynced.pop(self, None)

    def rename(self, path: str) -> None:
        self._disk.rename(self.path, path)
        self.path = path

    def close(self) -> None:
        self._disk.release(self)
        self._disk.unsynced.pop(self, None)

    def delete(self) -> None:
        self.close()
        self._disk.remove(self.path)


class FileSlice:
    """Part of a file, which the kernel can send to a socket without our reading it."""

    __slots__ = ("_cached", "_descriptor", "_file", "_position", "_size", "_truncations")

    def __init__(self, file: File, descriptor: "Descriptor", position: int, size: int) -> None:
        self._file = file
        self._descriptor = descriptor
        self._position = position
        self._size = size
        self._truncations = file.truncations
        self._cached = False

    def __len__(self) -> int:
        return self._size

    def read(self, max_bytes: int | None = None) -> bytes:
        size = min(self._size, max_bytes or self._size)
        data = os.pread(self._intact_descriptor(), size, self._position)
        if len(data) < size:
            raise OSError(errno.EIO, "The file is shorter than it was", self._file.path)
        return data

    def is_cached(self) -> bool:
        """Whether its end is in the page cache. Only Linux can tell, and not on every volume."""
        if READ_WITHOUT_WAITING and not self._cached:
            last = self._position + self._size - 1
            try:
                os.preadv(self._descriptor.number, [bytearray(1)], last, READ_WITHOUT_WAITING)
            except OSError as error:
                return error.errno != errno.EAGAIN
        return True

    def load(self) -> None:
        """In a thread: bring it into the page cache, with the start of what will be read next."""
        end = self._position + self._size
        with contextlib.suppress(OSError):  # The send will meet it too.
            for position in range(self._position, end + MIN_SLICE_BYTES, MIN_SLICE_BYTES):
                os.pread(self._descriptor.number, MIN_SLICE_BYTES, position)
        self._cached = True

    def send(self, socket_number: int) -> int:
        return os.sendfile(socket_number, self._intact_descriptor(), self._position, self._size)

    def skip(self, size: int) -> None:
        self._position += size
        self._size -= size

    def _intact_descriptor(self) -> int:
        if self._truncations != self._file.truncations:
            raise OSError(errno.EIO, "The file was truncated during a send", self._file.path)
        return self._descriptor.number


class Descriptor:
    """Closed when its last holder lets go: the cache, or a slice that a slow client still reads."""

    def __init__(self, path: str, *, create: bool = True) -> None:
        self._close = os.close  # The module `os` may be gone when the interpreter exits.
        self.number = -1  # If it cannot be opened.
        self.number = os.open(path, os.O_RDWR | (os.O_CREAT if create else 0), 0o666)

    def __del__(self) -> None:
        if self.number >= 0:
            self._close(self.number)


def _fsync(paths: tuple[str, ...]) -> None:
    for path in paths:
        with contextlib.suppress(FileNotFoundError):  # Deleted while it waited its turn.
            number = os.open(path, os.O_RDONLY)
            try:
                os.fsync(number)
            finally:
                os.close(number)
