"""A fit with errors of a large binned model, against the least that dense linear algebra needs.

    python benchmarks/size.py [MODEL ...]        # with HEPINFER_TOOLS, the folder of make_large.py

The floor is one product JᵀJ, of bins × the parameters that are not per-bin, and one inverse by Cholesky's method, on
one thread. Each model has a process of its own, whose peak memory includes building it. The last model is set against
the floor of the first, since it is solved in blocks.
"""

import os
import resource
import subprocess
import sys
import time

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import numpy as np
from scipy.linalg import lapack

import hepinfer as hi

MODELS = {  # the arguments of a generator, and the shape of J
    "combination(300, 3000)": ("combination", (300, 3000), (5100, 3030)),
    "many_bins(50000, 1000)": ("many_bins", (50_000, 1000), (50_000, 1004)),
    "combination(1000, 10000, shared=0.1)": ("combination", (1000, 10_000, 30, 0, 0.1), (5100, 3030)),
}


def floor(bins: int, parameters: int) -> float:
    jacobian = np.random.default_rng(0).normal(size=(bins, parameters))
    start = time.process_time()
    lapack.dpotri(lapack.dpotrf((jacobian.T @ jacobian).T, overwrite_a=True)[0], overwrite_c=True)
    return time.process_time() - start


def measure(name: str) -> None:
    sys.path.append(os.environ["HEPINFER_TOOLS"])
    import make_large

    generator, arguments, shape = MODELS[name]
    hi.fit(make_large.many_bins(2000, 200))  # the kernels are loaded
    start = time.process_time()
    model = getattr(make_large, generator)(*arguments)
    built = time.process_time()
    fit = hi.fit(model)
    spent, peak = time.process_time() - built, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    least, sizes = floor(*shape), f"{model.n_bins:,} | {len(model.parameters):,}"
    times = f"{built - start:.1f} | {spent:.1f}{'' if fit.valid else ', NOT VALID'} | {least:.2f}"
    print(f"| `{name}` | {sizes} | {times} | {spent / least:.1f} | {peak / 1e9:.1f} |")


if __name__ == "__main__":
    if len(names := sys.argv[1:] or MODELS) == 1:
        measure(*names)
    else:
        print("| model | bins | parameters | generated and built (s) | fit (s) | floor (s) | fit / floor | peak (GB) |")
        print("|---" * 8 + "|", flush=True)
        for name in names:
            subprocess.run([sys.executable, __file__, name], check=True)
