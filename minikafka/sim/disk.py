"""A disk in memory, which knows what has been synced, and loses the rest when the power goes.

The Drive outlives the processes that use it, as a page cache does: what a killed process wrote is
still there for the next one, and is still not synced. Names, truncations and whole small files
are taken to be safe at once, as if the file system committed its journal after each.
"""

import errno
from asyncio import Future
from collections.abc import Awaitable, Callable, Iterator
from random import Random

from minikafka.host import Disk, File
from minikafka.sim.loop import START_MS, VirtualLoop

CAPACITY_BYTES = 2**40


class Inode:
    __slots__ = ("data", "modified_ms", "synced_size")

    def __init__(self, data: bytes, modified_ms: int) -> None:
        self.data = bytearray(data)
        self.synced_size = len(data)
        self.modified_ms = modified_ms


Directory = dict[str, "Inode | Directory"]


class Drive:
    def __init__(self, loop: VirtualLoop, random: Random, sync_ms: float) -> None:
        self.loop = loop
        self.root: Directory = {}
        # Called before each access with whether it needs space. It may raise, or kill the node.
        self.fault: Callable[[bool], None] | None = None
        self.stall: Future[None] | None = None  # Appends and syncs wait for it.
        self._random = random
        self._sync_ms = sync_ms

    def now_ms(self) -> int:
        return START_MS + int(self.loop.now * 1000)

    def directory(self, path: str) -> Directory:
        found = self.root
        for name in path.split("/")[1:]:
            if not isinstance(entry := found.get(name), dict):
                raise _not_found(path)
            found = entry
        return found

    def locate(self, path: str) -> tuple[Directory, str]:
        parent, _, name = path.rpartition("/")
        return self.directory(parent), name

    def find(self, path: str) -> "Inode | Directory | None":
        try:
            directory, name = self.locate(path)
        except FileNotFoundError:
            return None
        return directory.get(name)

    async def sync(self, inodes: list[Inode]) -> None:
        """Bytes that are written while it runs are not covered."""
        covered = [(inode, bytes(inode.data)) for inode in inodes]
        done = self.loop.create_future()
        self.loop.call_later(self._random.uniform(0, self._sync_ms) / 1000, done.set_result, None)
        await done
        if self.stall:
            await self.stall
        for inode, data in covered:
            if inode.data.startswith(data):
                inode.synced_size = max(inode.synced_size, len(data))

    def lose_power(self) -> None:
        """Each file's unsynced tail is lost, cut at any byte, or left with a hole of zeros."""
        random = self._random
        for inode in _inodes(self.root):
            size, data = len(inode.data), inode.data
            if inode.synced_size < size:
                start = random.choice([inode.synced_size, random.randint(inode.synced_size, size)])
                if random.random() < 0.25:
                    end = random.randint(start, size)
                    data[start:end] = bytes(end - start)
                else:
                    del data[start:]
                inode.synced_size = len(data)


class MemoryDisk(Disk):
    """One process's view of a Drive."""

    def __init__(self, drive: Drive) -> None:
        super().__init__()
        self.drive = drive

    def open(self, path: str) -> File:
        return MemoryFile(self, path)

    def check(self, path: str, *, writing: bool) -> None:
        if self.drive.fault and not self._revoked:
            self.drive.fault(writing)
        super().check(path, writing=writing)

    def append_gate(self, directory: str, size: int) -> Awaitable[None] | None:
        return self.drive.stall

    def read_file(self, path: str) -> bytes | None:
        self.check(path, writing=False)
        inode = self.drive.find(path)
        return bytes(inode.data) if isinstance(inode, Inode) else None

    def write_file(self, path: str, data: bytes) -> None:
        self.check(path, writing=True)
        directory, name = self.drive.locate(path)
        directory[name] = Inode(data, self.drive.now_ms())

    async def sync(self, *paths: str) -> None:
        self.check(paths[0], writing=True)
        found = map(self.drive.find, paths)
        await self.drive.sync([each for each in found if isinstance(each, Inode)])

    def list_directory(self, path: str) -> list[str]:
        self.check(path, writing=False)
        return sorted(self.drive.directory(path))

    def make_directory(self, path: str, *, exist_ok: bool = True) -> None:
        self.check(path, writing=True)
        if self.drive.find(path) is None:
            if parent := path.rpartition("/")[0]:
                self.make_directory(parent)
            directory, name = self.drive.locate(path)
            directory[name] = {}
        elif not exist_ok:
            raise FileExistsError(errno.EEXIST, "File exists", path)

    def rename(self, path: str, new_path: str) -> None:
        self.check(path, writing=False)
        (directory, name), (new_directory, new_name) = map(self.drive.locate, (path, new_path))
        if name not in directory:
            raise _not_found(path)
        new_directory[new_name] = directory.pop(name)

    def remove(self, path: str) -> None:
        self.check(path, writing=False)
        if self.drive.find(path) is not None:
            directory, name = self.drive.locate(path)
            del directory[name]

    def usage(self, path: str) -> tuple[int, int]:
        used = sum(len(inode.data) for inode in _inodes(self.drive.root))
        return CAPACITY_BYTES, CAPACITY_BYTES - used

    def lock(self, path: str) -> bool:
        return True  # A machine runs one process at a time.


class MemoryFile(File):
    def __init__(self, disk: MemoryDisk, path: str) -> None:
        disk.check(path, writing=False)
        self.path = path
        self.truncations = 0
        self._disk = disk
        self._drive = disk.drive
        self._inode: Inode | None = None
        directory, name = disk.drive.locate(path)
        directory.setdefault(name, Inode(b"", disk.drive.now_ms()))
        inode = self._reopen()
        self.size = self.synced_size = len(inode.data)
        self.modified_ms = inode.modified_ms

    def append(self, data: bytes | bytearray | memoryview) -> None:
        self._disk.check(self.path, writing=True)
        inode = self._inode or self._reopen()
        inode.data[self.size :] = data
        inode.modified_ms = self._drive.now_ms()
        self.size += len(data)

    def read(self, position: int, size: int) -> bytes:
        self._disk.check(self.path, writing=False)
        return bytes((self._inode or self._reopen()).data[position : position + size])

    def slice(self, position: int, size: int) -> bytes:
        return self.read(position, size)

    def truncate(self, size: int) -> None:
        if size < self.size:
            self._disk.check(self.path, writing=False)
            inode = self._inode or self._reopen()
            del inode.data[size:]
            inode.synced_size = min(inode.synced_size, size)
            self.size, self.synced_size = size, min(self.synced_size, size)
            self.truncations += 1

    def close(self) -> None:
        self._inode = None

    def _reopen(self) -> Inode:
        if not isinstance(inode := self._drive.find(self.path), Inode):
            raise _not_found(self.path)
        self._inode = inode
        return inode


def _inodes(directory: Directory) -> Iterator[Inode]:
    for entry in directory.values():
        if isinstance(entry, Inode):
            yield entry
        else:
            yield from _inodes(entry)


def _not_found(path: str) -> OSError:
    return FileNotFoundError(errno.ENOENT, "No such file or directory", path)
