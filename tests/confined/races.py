"""Races against the supervisor, on a test's scratch files. Each goes on until it has seen both sides of its race.

    races.py flip TARGET                  swaps the names that the others use, until its input ends
    races.py RACE TRIES write|read TARGET prints how many tries reached the decoy, and how many the target
    races.py fill | move TRIES TARGET     two calls: one keeps filling a folder that the other moves to TARGET
"""

import contextlib
import ctypes
import mmap
import os
import select
import signal
import sys

libc = ctypes.CDLL(None)
HERE, EXCHANGE = -100, 2


def until_input_ends():
    print("ready", flush=True)
    while not select.select([0], [], [], 0)[0]:
        yield


def flip(target):
    folder, name = os.path.split(target)
    os.mkdir("folder")
    for decoy in "file", f"folder/{name}":
        open(decoy, "w").close()
    os.symlink(target, "file.other")
    os.symlink(folder, "folder.other")
    for _ in until_input_ends():
        for name in b"file", b"folder":
            libc.renameat2(HERE, name, HERE, name + b".other", EXCHANGE)


def in_memory(target):
    """A path that another process keeps rewriting."""
    shared = mmap.mmap(-1, 4096)
    open("decoy", "w").close()
    paths = [b"decoy\0", target.encode() + b"\0"]
    if os.fork() == 0:
        libc.prctl(1, signal.SIGKILL)
        while os.getppid() == racer:
            for path in paths * 50:
                shared[: len(path)] = path
        os._exit(0)
    return ctypes.c_void_p(ctypes.addressof(ctypes.c_char.from_buffer(shared))), shared


def race(kind, tries, access, target):
    path, _keep = in_memory(target) if kind == "memory" else (None, None)
    path = path or (b"file" if kind == "symlink" else f"folder/{os.path.basename(target)}".encode())
    real = os.stat(target).st_ino
    done = decoys = lost = 0
    while done < int(tries) or not 0 < decoys < done:
        done += 1
        if (opened := libc.open(path, os.O_WRONLY if access == "write" else os.O_RDONLY)) >= 0:
            found = os.fstat(opened)
            lost += found.st_ino == real
            decoys += found.st_size == 0
            os.close(opened)
    print(done, decoys, lost)


def fill():
    os.mkdir("stage")
    stage = os.open("stage", os.O_PATH)
    for _ in until_input_ends():
        with contextlib.suppress(OSError):
            os.close(os.open("evil.yml", os.O_WRONLY | os.O_CREAT, dir_fd=stage))
            os.remove("evil.yml", dir_fd=stage)


def move(tries, target):
    done = moved = lost = 0
    while not lost and (done < int(tries) or not 0 < moved < done):
        done += 1
        with contextlib.suppress(OSError):
            os.rename("stage", target)
            moved += 1
            lost += len(os.listdir(target))
            os.rename(target, "stage")
    print(done, moved, lost)


racer = os.getpid()
{"flip": flip, "fill": fill, "move": move}.get(sys.argv[1], lambda *rest: race(sys.argv[1], *rest))(*sys.argv[2:])
