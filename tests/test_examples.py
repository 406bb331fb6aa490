import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


def output(command, cwd, variables=None):
    done = subprocess.run(
        command, shell=True, cwd=cwd, env=os.environ | (variables or {}), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_papers_are_reproduced(tmp_path):
    """The scripts assert each figure against the one that the paper prints."""
    assert "inconsistent" in output(f"{sys.executable} {EXAMPLES / 'olson_forbus.py'}", tmp_path)
    assert "N2 := [0.8, 0.95] :: in(library, X) ⟹ P action(X, reading)" in output(
        f"{sys.executable} {EXAMPLES / 'sarathy.py'}", tmp_path
    )
    assert (tmp_path / "figure-2.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.tools
@pytest.mark.parametrize(
    ("language", "command"),
    [
        ("node", "npm install --silent && node example.js"),
        ("java", "mvn -q -B dependency:copy-dependencies >&2 && java -cp 'target/dependency/*' Example.java"),
    ],
)
def test_other_languages(pipeline, tmp_path, language, command):
    folder = shutil.copytree(EXAMPLES / language, tmp_path / language)
    assert (
        output(command, folder, pipeline.variables()) == "flip: permissible is true\nbelieved: permissible; count: 1\n"
    )
