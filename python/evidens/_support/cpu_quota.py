"""The CPU quota of a Linux container, which OpenMP does not see."""

import math
import os


def _words(*path: str) -> list[str]:
    try:
        with open(os.path.join(*path)) as file:
            return file.read().split()
    except OSError:
        return []


def cpu_quota(root: str = "/sys/fs/cgroup", membership: str = "/proc/self/cgroup") -> int | None:
    """Whole CPUs allowed by the tightest quota on this process's cgroup or its parents."""
    groups = {""}
    for line in _words(membership):
        parts = line.rpartition(":")[2].strip("/").split("/")
        groups.update("/".join(parts[: depth + 1]) for depth in range(len(parts)))
    quotas = []
    for group in groups:
        version_1 = _words(root, "cpu", group, "cpu.cfs_quota_us")
        limit = _words(root, group, "cpu.max") or (
            version_1 and version_1 + _words(root, "cpu", group, "cpu.cfs_period_us")
        )
        if len(limit) == 2 and limit[0].isdigit():  # no quota reads "max" or -1
            quotas.append(math.ceil(int(limit[0]) / int(limit[1])))
    return min(quotas, default=None)
