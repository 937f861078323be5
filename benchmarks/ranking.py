"""The full ranking of nuisance parameters against NextStat's, in CPU time on one core.

HEPINFER_TOOLS names the folder of make_workspace.py and time_peers.py, HEPINFER_PEER_PYTHON a Python with NextStat,
and HEPINFER_PUBLIC_DATA the folder of published models.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import hepinfer as hi

TOOLS = Path(os.environ["HEPINFER_TOOLS"])


def compare(name, path):
    model = hi.load(path)
    ours = min(timeit.repeat(lambda: hi.impacts(model, refit=True), timer=time.process_time, number=1, repeat=6))
    command = [os.environ["HEPINFER_PEER_PYTHON"], TOOLS / "time_peers.py", "nextstat", path, "impacts"]
    theirs = json.loads(subprocess.check_output(command))["impacts"] or float("nan")
    print(f"| {name} | {len(model.parameters)} | {1e3 * ours:.1f} | {1e3 * theirs:.0f} | {theirs / ours:.1f} |")


if __name__ == "__main__":
    print("| model | parameters | hepinfer ms | NextStat ms | ratio |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        workspace, sbottom = (
            Path(folder, "model.json"),
            f"{os.environ['HEPINFER_PUBLIC_DATA']}/histfactory-json/sbottom",
        )
        patch = f"{sbottom}_regionA_patch_1300_205_60.json.gz"
        hi.save_model(hi.load(f"{sbottom}_regionA_bkgonly.json.gz", patch=patch), workspace)
        compare("sbottom A", workspace)
        for seed in "01":
            workspace.write_bytes(
                subprocess.check_output([sys.executable, TOOLS / "make_workspace.py", "medium", seed])
            )
            compare(f"medium, seed {seed}", workspace)
