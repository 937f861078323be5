"""hepinfer compile"""

import time

import typer

app = typer.Typer()


@app.command("compile")
def compile_kernels() -> None:
    """Fill the cache with all kernels, as for a container image. NUMBA_CACHE_DIR and NUMBA_CPU_NAME apply."""
    from hepinfer.jit.ahead import compile_all

    start = time.perf_counter()
    count, folder = compile_all()
    print(f"{count} kernels are in {folder} ({time.perf_counter() - start:.0f} s).")
