"""A real survey through real servers, against an independent reference."""

import json
import subprocess
import sys

import pytest

from tests.support.oracle import assert_same_documents
from tests.support.pipeline import json_lines, run


def output(*command):
    return subprocess.run([sys.executable, *command], check=True, capture_output=True, text=True).stdout


@pytest.fixture(scope="module")
def survey(shared, tmp_path_factory):
    path = tmp_path_factory.mktemp("survey") / "events.jsonl"
    path.write_text(output(shared / "tools/flying_etiquette.py"))
    frames = {each["frame"]: each for each in json_lines(output(shared / "tools/reference.py", path))}
    flips = json_lines(output(shared / "tools/reference.py", path, "--flips"))
    assert (len(path.read_text().splitlines()), len(frames), len(flips)) == (7662, 90, 440)
    return path, frames, flips


def essence(flips):
    return [{field: flip[field] for field in ("frame", "status", "truth", "version", "cause")} for flip in flips]


def by_frame(flips):
    return sorted(essence(flips), key=lambda flip: flip["frame"])


def test_from_one_partition_and_again(pipeline, survey):
    path, frames, flips = survey
    for _ in range(2):
        pipeline.produce(path.read_bytes().splitlines(), partition=0, **{"compression.type": "zstd"})
        pipeline.settle()
        assert_same_documents(pipeline.documents(), frames)
        assert by_frame(pipeline.flips()) == by_frame(flips)
        assert pipeline.rejections() == []


def test_from_every_partition_with_two_workers(pipeline, survey):
    path, frames, _ = survey
    pipeline.start_worker()
    pipeline.produce(path.read_bytes().splitlines(), **{"compression.type": "zstd"})
    pipeline.settle()
    assert_same_documents(pipeline.documents(), frames, versions=False)


def test_fold_gives_the_same(survey):
    path, frames, flips = survey
    lines = run("fold", path, "--json").stdout.splitlines()
    assert_same_documents({each["frame"]: each for each in map(json.loads, lines)}, frames)
    assert essence(json_lines(run("fold", path, "--json", "--flips").stdout)) == flips
