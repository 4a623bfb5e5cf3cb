"""Installs the last commit elsewhere, from a wheel and from a git URL, and runs the demo."""

import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def check(requirement, folder):
    venv.create(folder, with_pip=True)
    programs = folder / "bin"
    subprocess.run([programs / "pip", "install", "-q", requirement], check=True)
    subprocess.run([programs / "dodensity", "demo"], cwd=folder, check=True, capture_output=True)
    has_torch = any(folder.glob("lib/*/site-packages/torch"))
    print(f"{folder.name}: figure saved: {any(folder.glob('*.png'))}; torch installed: {has_torch}")


if __name__ == "__main__":
    url = f"git+{ROOT.as_uri()}"
    with tempfile.TemporaryDirectory() as scratch:
        build = [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", scratch, url]
        subprocess.run(build, check=True)
        check(next(Path(scratch).glob("*.whl")), Path(scratch, "wheel"))
        check(url, Path(scratch, "git"))
