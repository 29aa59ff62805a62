"""Setting torch up for the machine at hand."""

import ctypes
import platform

import torch

from mammoqc.cpus import usable_cpus

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


def training_device() -> torch.device:
    """CUDA if there is one, made repeatable; otherwise the cores that this process may use."""
    if torch.cuda.is_available():
        torch.backends.cudnn.deterministic = True
        return torch.device("cuda")
    torch.set_num_threads(min(torch.get_num_threads(), usable_cpus()))
    if platform.libc_ver()[0] == "glibc":
        # By default each large tensor goes back to the kernel when freed, and faulting its pages
        # in again takes longer than the convolutions do.
        for option in (M_TRIM_THRESHOLD, M_MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(option, 2**30)
    return torch.device("cpu")
