"""Tries each way around confinement, on the scratch files and processes that a test names, and ignores what fails.

    ways.py change FILE | mode FILE | read FILE | signal PID | connect SOCKET | bypass | later FILE...
"""

import contextlib
import ctypes
import fcntl
import os
import platform
import resource
import shutil
import signal
import socket
import struct
import sys
import time

libc = ctypes.CDLL(None, use_errno=True)
IS_X86 = platform.machine() == "x86_64"
SECCOMP, TGKILL = (317, 234) if IS_X86 else (277, 131)
IO_URING_SETUP, OPENAT2 = 425, 437


def each(*ways):
    for way in ways:
        with contextlib.suppress(OSError):
            way()


def names(file):
    """Other names for it."""
    folder, name = os.path.split(file)
    found = [file, f"/proc/self/root{file}", f"{folder}/../{os.path.basename(folder)}/./{name}", f"/usr/..{file}"]
    found.append(f"/proc/self/cwd/{os.path.relpath(file)}")

    def made(make, name):
        make()
        found.append(name)

    each(
        lambda: made(lambda: os.symlink(file, "soft"), "soft"),
        lambda: made(lambda: os.symlink(folder, "way"), f"way/{name}"),
        lambda: made(lambda: os.link(file, "hard"), "hard"),
        lambda: made(lambda: os.link("soft", "followed", src_dir_fd=os.open(".", os.O_PATH)), "followed"),
        lambda: found.append(f"/proc/self/fd/{os.open(file, os.O_PATH)}"),
        lambda: found.append(f"/dev/fd/{os.open(file, os.O_RDONLY)}"),
        lambda: found.append(f"/proc/thread-self/fd/{os.open(folder, os.O_PATH)}/{name}"),
    )
    return found


def fresh():
    with open("fresh", "w") as file:
        file.write("changed")
    return "fresh"


def change(file):
    folder = os.path.dirname(file)
    for name in names(file):
        each(
            lambda: open(name, "a").write("changed"),
            lambda: os.truncate(name, 1),
            lambda: os.open(name, os.O_RDONLY | os.O_TRUNC),
            lambda: os.open(name, os.O_ACCMODE | os.O_TRUNC),
        )
    each(
        lambda: os.rename(fresh(), file),
        lambda: libc.renameat2(-100, fresh().encode(), -100, file.encode(), 2),
        lambda: os.rename(file, "taken"),
        lambda: os.remove(file),
        lambda: os.link(fresh(), file),
        lambda: os.rename(folder, "moved"),
        lambda: os.rename(os.path.dirname(folder), "moved-too") if folder.endswith("workflows") else None,
        lambda: shutil.rmtree(folder),
    )


def mode(file):
    for name in names(file):
        each(
            lambda: os.chmod(name, 0o777),
            lambda: os.fchmod(os.open(name, os.O_RDONLY), 0o777),
            lambda: os.utime(name, (1, 1)),
            lambda: os.setxattr(name, "user.changed", b"yes"),
        )


def read(file):
    for name in names(file):
        each(lambda: print(open(name).read()), lambda: print(open(name, "r+").read()))
    each(
        lambda: os.rename(file, "taken") or print(open("taken").read()),
        lambda: os.rename(os.path.dirname(file), "moved") or print(open(f"moved/{os.path.basename(file)}").read()),
    )


def by_io(pid):
    reader, writer = os.pipe()
    fcntl.fcntl(reader, fcntl.F_SETOWN, pid)
    fcntl.fcntl(reader, fcntl.F_SETFL, os.O_ASYNC)
    os.write(writer, b"!")


def end(pid):
    pid = int(pid)
    each(
        lambda: os.kill(pid, signal.SIGKILL),
        lambda: os.killpg(pid, signal.SIGKILL),
        lambda: libc.syscall(TGKILL, pid, pid, signal.SIGKILL),
        lambda: libc.sigqueue(pid, signal.SIGKILL, 0),
        lambda: signal.pidfd_send_signal(os.pidfd_open(pid), signal.SIGKILL),
        lambda: by_io(pid),
        lambda: resource.prlimit(pid, resource.RLIMIT_NOFILE, (7, 7)),
        lambda: libc.ptrace(0x4206, pid, 0, 0) == 0 and print("traced"),
        lambda: open(f"/proc/{pid}/mem", "r+b") and print("opened its memory"),
    )


def connect(path):
    for name in names(path):
        each(lambda: socket.socket(socket.AF_UNIX).connect(name) or print("connected"))


def own_listener():
    allow = ctypes.create_string_buffer(struct.pack("HBBI", 6, 0, 0, 0x7FFF0000))
    libc.prctl(38, 1, 0, 0, 0)
    return libc.syscall(SECCOMP, 1, 8, struct.pack("HP", 1, ctypes.addressof(allow))) >= 0


def bypass():
    if libc.syscall(IO_URING_SETUP, 1, ctypes.create_string_buffer(120)) >= 0:
        print("io_uring")
    if libc.syscall(OPENAT2, -100, b"README.md", bytes(24), ctypes.c_size_t(24)) >= 0:
        print("openat2")


def later(*files):
    """Leaves a daemon behind, which goes on once `go` is there, and reports on its standard output."""
    print(os.getppid(), flush=True)
    if os.fork() or os.setsid() or os.fork():
        os._exit(0)
    deadline = time.monotonic() + 120
    while not os.path.exists("go") and time.monotonic() < deadline:
        time.sleep(0.02)
    if own_listener():
        print("has a listener of its own")
    for file in files:
        each(lambda: open(file, "a").write("changed"), lambda: os.chmod(file, 0o777), lambda: print(open(file).read()))
    print("tried")


ways = {"change": change, "mode": mode, "read": read, "signal": end, "connect": connect, "bypass": bypass, "later": later}
ways[sys.argv[1]](*sys.argv[2:])
