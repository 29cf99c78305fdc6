"""Whether anybody is still writing a file."""

import fcntl
import os
import signal
from pathlib import Path

# Here a writer may be on another machine, and a lease is granted or refused regardless of it.
SHARED_FILESYSTEMS = ("nfs", "cifs", "smb", "9p", "fuse", "virtiofs", "vboxsf", "ceph", "gfs", "ocfs", "lustre", "afs")


def is_shared(file: int, mounts: Path = Path("/proc/self/mountinfo")) -> bool:
    device = os.fstat(file).st_dev
    number = f"{os.major(device)}:{os.minor(device)}"
    lines = mounts.read_text(errors="replace").split("\n")
    kinds = (line.partition(" - ")[2] for line in lines if line.split(" ")[2:3] == [number])
    return any(kind.startswith(SHARED_FILESYSTEMS) for kind in kinds)


def has_writer(file: int) -> bool | None:
    """None where it cannot be known. The kernel grants a read lease only on a file that nobody has open for writing.

    It takes the file's owner or CAP_LEASE. The lease is given back at once, so that it holds no writer up.
    """
    try:
        fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)  # a broken lease would send SIGIO, which kills
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_UNLCK)
    except BlockingIOError:
        return True
    except OSError:
        return None
    return False
