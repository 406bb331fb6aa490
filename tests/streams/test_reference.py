"""A real survey through real servers, against an independent reference."""

import json
import subprocess
import sys

import pytest

from normfusion.cli import story
from normfusion.events.fields import SYNONYMS
from tests.support.events import T0
from tests.support.oracle import assert_same_documents
from tests.support.pipeline import json_lines, run


def output(*command):
    return subprocess.run([sys.executable, *command], check=True, capture_output=True, text=True).stdout


def reference(shared, path, *flags):
    """Its frames by key, and its flips."""
    command = shared / "tools/reference.py", path, "--floor", *flags
    return {each["frame"]: each for each in json_lines(output(*command))}, json_lines(output(*command, "--flips"))


@pytest.fixture(scope="module")
def survey(shared, tmp_path_factory):
    path = tmp_path_factory.mktemp("survey") / "events.jsonl"
    events = json_lines(output(shared / "tools/flying_etiquette.py"))
    path.write_text("".join(json.dumps(event) + "\n" for event in events))
    assert len({(each["speaker"], each["behavior"], *each["context"]) for each in events}) == len(events)
    frames, flips = reference(shared, path)  # no one speaks twice, so --latest would only make it slow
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


def test_the_demos_story(pipeline, shared, tmp_path):
    with pipeline.blocking_client() as client:
        story.tell(client)
    pipeline.settle()
    told = [event.model_dump(exclude_none=True) for _, events in story.CHAPTERS for event in events]
    for time, event in enumerate(told, T0):
        event |= {"time": time} | ({"status": SYNONYMS[event["status"]]} if event.get("status") in SYNONYMS else {})
    (path := tmp_path / "story.jsonl").write_text("".join(json.dumps(event) + "\n" for event in told))
    frames, flips = reference(shared, path, "--latest")
    assert_same_documents(pipeline.documents(), frames)
    assert by_frame(pipeline.flips()) == by_frame(flips)
