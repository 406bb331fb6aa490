"""The manual's `sh` and `python` blocks run, in order, from an empty folder. A comment on a `print` is its output."""

import os
import pkgutil
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from normfusion import Settings
from normfusion.cli import main
from normfusion.files.mapping import Mapping
from normfusion.local import programs
from normfusion.local.stack import local_stack
from tests.support.pipeline import run

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(*languages):
    found = [each for page in PAGES for each in re.findall(r"```(\w+)\n(.*?)```", page.read_text(), re.DOTALL)]
    return [(language, code) for language, code in found if language in languages]


def test_every_block_runs(tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    path = os.pathsep.join([str(Path(sys.executable).parent), str(programs.redis_server().parent), os.environ["PATH"]])
    with local_stack(None, {}) as stack:
        for language, code in blocks("sh", "python"):
            command = ["bash", "-ec", code] if language == "sh" else [sys.executable, "-c", code]
            env = os.environ | stack.variables | {"PATH": path}
            done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
            assert done.returncode == 0, code + done.stderr
            if language == "python":
                assert done.stdout.splitlines() == re.findall(r"print\(.*\)  # (.*)", code)
            elif "redis-cli" in code:
                assert done.stdout.startswith('{"count":34')


def test_the_guardrails_and_the_mapping_are_valid():
    guardrails, mapping = (tomllib.loads(text) for _, text in blocks("toml"))
    assert len(Settings(**guardrails).never) == 2
    assert Mapping.model_validate(mapping).questions


def test_the_readme_opens_with_what_the_command_prints():
    command, *printed = blocks("text")[0][1].splitlines()
    assert run(*shlex.split(command)[2:], "--file", ROOT / "examples/train.csv").stdout.splitlines() == printed


def test_every_command_and_setting_is_documented():
    text = "".join(page.read_text() for page in PAGES)
    assert not [name for name in main.commands if f"`{name}" not in text]
    assert not [
        name for name in Settings.model_fields if not re.search(rf"`\[?{name}\b|NORMFUSION_{name.upper()}`", text)
    ]


def test_the_papers_page_names_functions_that_exist():
    names = re.findall(r"`(\w+(?:\.\w+)+)`", (ROOT / "docs/papers.md").read_text())
    assert len(names) > 25 and all(pkgutil.resolve_name(f"normfusion.{name}") for name in names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, _, anchor in (each.partition("#") for each in re.findall(r"\]\(([^)]+)\)", page.read_text())):
        assert (path := page.parent / (target or page.name)).exists()
        assert not anchor or f"# {anchor.replace('-', ' ')}\n" in path.read_text().lower().replace("?", "")


def test_the_architecture_names_files_that_exist():
    paths = re.findall(r"`([\w/]+(?:\.py|/))`", (ROOT / "docs/architecture.md").read_text())
    folders = ROOT, ROOT / "normfusion", ROOT / "streams", ROOT / "normfusion/cli"
    assert len(paths) > 40 and not [path for path in paths if not any((each / path).exists() for each in folders)]
