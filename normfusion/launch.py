"""This is the command that runs a worker, and the environment that it needs before Python starts."""

import sys

WORKER = [sys.executable, "-P", "-m", "streams"]
WORKER_DEFAULTS = {
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(128 << 20),
    "OPENBLAS_NUM_THREADS": "1",
}
"""Without these, glibc gives each batch's arrays back to the kernel, and pays to have them zeroed for the next."""
