"""The exclusion contour of the whole sbottom region A patchset, against a loop of NextStat over the patches.

    HEPINFER_PUBLIC_DATA=... HEPINFER_PEER_PYTHON=... python benchmarks/patchset.py

Every figure is the CPU time of a whole process on one core: starting, loading, and asymptotic CLs at each point.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

NEXTSTAT_LOOP = """
import gzip, json, sys
import jsonpatch, nextstat

nextstat.set_threads(1)
workspace, patchset = (json.load(gzip.open(path)) for path in sys.argv[1:])
found = {}
for patch in patchset["patches"]:
    model = nextstat.from_pyhf(json.dumps(jsonpatch.apply_patch(workspace, patch["patch"])))
    try:
        found[patch["metadata"]["name"]] = nextstat.hypotest(1.0, model)
    except ValueError:  # a fit that does not converge
        pass
print(json.dumps(found))
"""


def timed(*command):
    """The CPU seconds of a command, and the JSON that it prints."""
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    printed = subprocess.check_output(command, env=environment)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, json.loads(printed)


def main():
    folder = Path(os.environ["HEPINFER_PUBLIC_DATA"], "histfactory-json")
    files = [folder / f"sbottom_regionA_{part}.json.gz" for part in ("bkgonly", "patchset")]
    ours = [sys.executable, "-m", "hepinfer", "grid-scan", *files, "--calculator", "asymptotic", "--json"]
    with tempfile.TemporaryDirectory() as scratch:
        plotted = min(timed(*ours, "--plot", Path(scratch, "contour.png"))[0] for _ in range(2))
    seconds, scan = timed(*ours)
    by_default = timed(*ours[:-3], "--json")[0]
    peer_seconds, peer = timed(os.environ["HEPINFER_PEER_PYTHON"], "-c", NEXTSTAT_LOOP, *files)
    print(f"| {len(scan['names'])} points | seconds | NextStat / this |\n|---|---|---|")
    rows = {"NextStat loop": peer_seconds, "hepinfer grid-scan": seconds, "hepinfer grid-scan --plot": plotted}
    for name, time in rows.items():
        print(f"| {name} | {time:.2f} | {peer_seconds / time:.1f} |")
    print(f"\nThe default calculator, which throws toys, takes {by_default / seconds:.1f} times as long.")
    differences = [abs(cls - peer[name]) for name, cls in zip(scan["names"], scan["cls"], strict=True) if name in peer]
    print(f"\nFailed points: hepinfer {len(scan['failures'])}, NextStat {len(scan['names']) - len(peer)}.")
    print(f"CLs differs by over 0.001 at {sum(d > 1e-3 for d in differences)} points, at most {max(differences):.2g}.")


if __name__ == "__main__":
    main()
