"""Setting torch up for the machine at hand."""

import ctypes
import platform
from functools import cache

import torch

from mammoqc.cpus import usable_cpus
from mammoqc.progress import say

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


def training_device() -> torch.device:
    """CUDA if it works, made repeatable; otherwise the cores that this process may use."""
    if torch.cuda.is_available() and _kernels_run():
        torch.backends.cudnn.deterministic = True
        return torch.device("cuda")
    torch.set_num_threads(min(torch.get_num_threads(), usable_cpus()))
    if platform.libc_ver()[0] == "glibc":
        # By default each large tensor goes back to the kernel when freed, and faulting its pages
        # in again takes longer than the convolutions do.
        for option in (M_TRIM_THRESHOLD, M_MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(option, 2**30)
    return torch.device("cpu")


@cache
def _kernels_run() -> bool:
    """torch also lists a GPU for which it has no kernels."""
    try:
        ones = torch.ones(1, 1, 3, 3, device="cuda")
        torch.nn.functional.conv2d(ones, ones).item()
    except RuntimeError as error:
        say(f"Warning: training runs on the CPU, because torch cannot use the GPU: {error}")
        return False
    return True
