"""Fuzzes the .ace parser and the model loader with atheris (`pip install atheris`).

    python -m tests.fuzz.run container|payload|speech|voice|archive|tables [-max_total_time=60]

The kernels are compiled with bounds checks, into a cache of their own, so that a stray index is an error.
"""

import os
import sys
import tempfile
from pathlib import Path

import atheris

if __name__ == "__main__":
    scratch = Path(tempfile.mkdtemp(prefix="blindsep-fuzz-"))
    os.environ.update(NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=str(scratch), BLINDSEP_THREADS="1")
    # numba cannot compile instrumented code.
    kernels = [f"blindsep.codec.{name}" for name in ("entropy", "spectra", "trellis", "blocks")]
    with atheris.instrument_imports(include=["blindsep"], exclude=kernels):
        from tests.fuzz.targets import TARGETS, container, seeds

    target = TARGETS[sys.argv[1]]
    (corpus := scratch / "corpus").mkdir()
    for number, seed in enumerate(seeds(target)):
        (corpus / str(number)).write_bytes(seed)
    for seed in seeds(container):  # compiles the kernels before the clock starts
        container(seed)
    limits = ["-timeout=10", "-rss_limit_mb=1500", f"-artifact_prefix={scratch}/"]
    atheris.Setup([sys.argv[0], *limits, *sys.argv[2:], str(corpus)], target)
    atheris.Fuzz()
