import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.tools
def test_the_wheel_and_a_git_install_run_the_demo_outside_the_checkout(tmp_path):
    def run(*command):
        return subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.PIPE, text=True).stdout

    run(sys.executable, "-m", "build", "--outdir", tmp_path, ROOT)
    run(sys.executable, "-m", "venv", "venv")
    for source in next(tmp_path.glob("*.whl")), f"git+{ROOT.as_uri()}":
        run("venv/bin/pip", "install", "--quiet", "--no-compile", source)
        assert "now forbidden" in run("venv/bin/normfusion", "demo")
        assert list(tmp_path.glob("venv/lib/*/site-packages/normfusion/web/page/index.html"))
        run("venv/bin/pip", "uninstall", "--quiet", "--yes", "normfusion")
