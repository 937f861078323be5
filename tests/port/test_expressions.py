"""Random expressions must print what a C++ compiler makes of them."""

import random
import shutil
import subprocess

import pytest

from hepinfer.root.port import translate

VARIABLES = (
    "int a = -7, b = 3, n[2] = {5, -2}; unsigned u = 4000000000u; long big = -5000000001; short s = 300;"
    "size_t z = 6; double x = 2.5, y = -0.3; float f = 0.1f; bool t = true; char c = 'A'; a -= 0; b += 0;"
)
WHOLE = ["a", "b", "n[1]", "u", "s", "z", "t", "c", "2", "7", "-3", "(a)", "(n[0])", "3u", "(big % 1000)"]
REAL = ["x", "y", "f", "0.5", "1e2", "1.5f", "(x)"]
CASTS = ["(int)", "(long)", "(unsigned)", "(short)", "(bool)", "-", "!", "~", "+"]


def expression(rng, depth, whole):
    """Small enough never to overflow a signed number, and never dividing by zero."""
    if depth == 0:
        return rng.choice(WHOLE if whole else WHOLE + REAL * 2)
    left, right = (expression(rng, rng.randrange(depth), whole) for _ in range(2))
    left = f"({left})" if rng.random() < 0.4 else left
    forms = [f"{left} {rng.choice(['+', '-', '*', '<', '>', '<=', '==', '!=', '&&', '||'])} {right}"] * 4
    forms += [f"{left} / {rng.choice(['a', 'b', '2', 'z', 'u'])}", f"({left} ? {right} : {rng.choice(WHOLE)})"]
    if whole:
        forms += [f"{left} % {rng.choice(['a', 'b', '5'])}", f"{left} {rng.choice('&|^')} {right}", f"({left} >> 2)"]
        forms += [f"{rng.choice(CASTS)}({right})"] * 2
    else:
        forms += [f"{left} / {rng.choice(REAL)}", f"{rng.choice(['(double)', '(float)', '-', '!'])} {right}"]
    return rng.choice(forms)


@pytest.mark.skipif(not shutil.which("g++"), reason="g++ is not installed")
@pytest.mark.parametrize("seed", [1])
def test_random_expressions_agree_with_the_compiler(seed, tmp_path, capsys):
    rng = random.Random(seed)
    cases = [expression(rng, 4, whole=index % 2) for index in range(500)]
    lines = "\n".join(f'printf("%.12g\\n", (double)({case}) + 0.0);' for case in cases)
    source = f"#include <cstdio>\n#include <cstddef>\nint main() {{ {VARIABLES}\n{lines}\n}}\n"
    (tmp_path / "main.cc").write_text(source)
    subprocess.run(["g++", "-w", "-ffp-contract=off", "main.cc", "-o", "main"], cwd=tmp_path, check=True)
    expected = subprocess.run([tmp_path / "main"], capture_output=True, text=True, check=True).stdout.split()

    ported = translate(source, "main.C")
    assert [(cases[line - 4], reason) for line, reason in ported.problems] == []
    namespace = {"__name__": "ported"}
    exec(ported.python, namespace)
    namespace["main"]()
    printed = capsys.readouterr().out.split()
    assert [row for row in zip(cases, printed, expected, strict=True) if row[1] != row[2]] == []
