"""Runs mmxgraph from a checkout, installing it into .venv first. It needs nothing but Python.

python run.py demo           any mmxgraph command
python run.py test [ARGS]    the tests; ARGS are passed to pytest
python run.py install        only installs what the tests need
"""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV_DIRECTORY = ROOT / ".venv"
SCRIPTS_DIRECTORY = VENV_DIRECTORY / ("Scripts" if os.name == "nt" else "bin")
PYTHON_VERSION = (ROOT / ".python-version").read_text().strip()  # the newest for which every extra has a build


def is_supported_python(executable: str | None) -> bool:
    if not executable:
        return False
    check = f"import sys; sys.exit(sys.version_info < ({PYTHON_VERSION.replace('.', ', ')}))"
    return subprocess.run([executable, "-c", check], capture_output=True, cwd=ROOT).returncode == 0


def create_venv() -> None:
    """Create .venv with `PYTHON_VERSION` if that is on the PATH, and otherwise with the running interpreter."""
    executable = next(filter(is_supported_python, [shutil.which(f"python{PYTHON_VERSION}"), sys.executable]), None)
    if not executable:
        sys.exit(f"mmxgraph needs Python {PYTHON_VERSION} or later.")
    subprocess.run([executable, "-m", "venv", "--clear", VENV_DIRECTORY], check=True, cwd=ROOT)


def install_extra(extra: str) -> None:
    """Install the checkout with `extra`, unless that was done from the same path and the same pyproject.toml."""
    stamp_file = VENV_DIRECTORY / f"installed-{extra}"
    expected_stamp = hashlib.sha256(bytes(ROOT) + (ROOT / "pyproject.toml").read_bytes()).hexdigest()
    if stamp_file.exists() and stamp_file.read_text() == expected_stamp:
        return
    print(f"Installing mmxgraph into {VENV_DIRECTORY}. With torch, that takes a few minutes.", file=sys.stderr)
    if not is_supported_python(shutil.which("python", path=SCRIPTS_DIRECTORY)):
        create_venv()
    # uv is several times faster, but ignores pip's configuration, so it is used only if it was installed into .venv.
    installer = ["uv", "pip"] if shutil.which("uv", path=SCRIPTS_DIRECTORY) else ["pip"]
    command = [SCRIPTS_DIRECTORY / "python", "-m", *installer, "install", "--quiet", "--editable", f".[{extra}]"]
    if subprocess.call(command, cwd=ROOT, stdout=sys.stderr):
        sys.exit(f"The installation failed; see above. Every dependency has a build for Python {PYTHON_VERSION}.")
    stamp_file.write_text(expected_stamp)


def main(arguments: list[str]) -> int:
    match arguments:
        case ["install"]:
            install_extra("dev")
            return 0
        case ["test", *pytest_arguments]:
            install_extra("dev")
            return subprocess.call([SCRIPTS_DIRECTORY / "pytest", *pytest_arguments], cwd=ROOT)
        case _:
            install_extra("demo")
            return subprocess.call([SCRIPTS_DIRECTORY / "mmxgraph", *arguments])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
