"""CPU time from a model file to a model with its data, beside pyhf's, and how it grows with the model.

HEPINFER_PEER_PYTHON names a Python with pyhf, HEPINFER_TOOLS the folder of make_workspace.py, and
HEPINFER_PUBLIC_DATA, if set, the published models.
"""

import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import hepinfer as hi

TIMER = """
import gzip, json, re, sys, time, warnings
warnings.simplefilter("ignore")
{setup}
def seconds(path):
    start = time.process_time()
    load(path)
    return time.process_time() - start
def peak():
    with open("/proc/self/status") as status:
        return int(re.search(r"VmHWM:\\s*(\\d+)", status.read())[1]) / 1024
small, path = sys.argv[1:]
seconds(small)
before = peak()
times = [seconds(path)]
megabytes = peak() - before
while sum(times) < 1:
    times.append(seconds(path))
print(min(times), megabytes)
"""
OURS = "from hepinfer import load"
PYHF = """
import os, pyhf, pyhf.readxml
def load(path):
    if path.endswith(".xml"):
        pyhf.readxml.clear_filecache()
        document = pyhf.readxml.parse(path, os.path.dirname(path))
    else:
        document = json.load((gzip.open if path.endswith(".gz") else open)(path))
    workspace = pyhf.Workspace(document)
    workspace.data(workspace.model(poi_name=None))
"""


def measure(python: str, setup: str, small: Path, path: Path) -> tuple[float, float]:
    """Seconds and megabytes, in a process of its own that has loaded a small model first."""
    command = [python, "-c", TIMER.format(setup=setup), str(small), str(path)]
    seconds, megabytes = subprocess.run(command, check=True, capture_output=True, text=True).stdout.split()
    return float(seconds), float(megabytes)


def main() -> None:
    warnings.simplefilter("ignore")
    peer, tools = os.environ["HEPINFER_PEER_PYTHON"], Path(os.environ["HEPINFER_TOOLS"])
    with tempfile.TemporaryDirectory() as scratch:
        files = {kind: Path(scratch, f"{kind}.json") for kind in ("onoff", "medium", "large", "huge")}
        for kind, path in files.items():
            with path.open("w") as stream:
                subprocess.run([sys.executable, tools / "make_workspace.py", kind, "3"], stdout=stream, check=True)
        small = files.pop("onoff")
        hi.save_model(hi.load(files["medium"]), files.setdefault("medium as XML", Path(scratch, "medium.xml")))
        if public := os.environ.get("HEPINFER_PUBLIC_DATA"):
            files["four tops"] = Path(public, "histfactory-json", "four_tops.json.gz")
            files["electroweak combination"] = Path(public, "histfactory-json", "ewk_combination_derived.json.gz")
            files["sbottom A as XML"] = Path(public, "histfactory-xml", "sbottom_A_1300_205_60", "FitConfig.xml")
        print("| model | file, MB | hepinfer, s | added memory, MB | pyhf, s | ratio |\n|---|---|---|---|---|---|")
        for name, path in files.items():
            ours, megabytes = measure(sys.executable, OURS, small, path)
            theirs = None if name == "huge" else measure(peer, PYHF, small, path)[0]
            size = f"{path.stat().st_size / 1e6:.1f}" if path.suffix == ".json" else ""
            compared = f"{theirs:.2f} | {theirs / ours:.0f}×" if theirs else "not run |"
            print(f"| {name} | {size} | {ours:.3f} | {megabytes:.0f} | {compared} |", flush=True)


if __name__ == "__main__":
    main()
