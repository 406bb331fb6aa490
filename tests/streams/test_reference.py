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
    """Its frames by key, its flips and its changes of ruling."""
    command = shared / "tools/reference.py", path, "--floor", *flags
    frames, flips, rulings = (json_lines(output(*command, *more)) for more in ([], ["--flips"], ["--rulings"]))
    return {each["frame"]: each for each in frames}, flips, rulings


@pytest.fixture(scope="module")
def survey(shared, tmp_path_factory):
    path = tmp_path_factory.mktemp("survey") / "events.jsonl"
    events = json_lines(output(shared / "tools/flying_etiquette.py"))
    path.write_text("".join(json.dumps(event) + "\n" for event in events))
    assert len({(each["speaker"], each["behavior"], *each["context"]) for each in events}) == len(events)
    frames, flips, rulings = reference(shared, path)  # no one speaks twice, so --latest would only make it slow
    assert (len(path.read_text().splitlines()), len(frames), len(flips), len(rulings)) == (7662, 90, 440, 67)
    return path, frames, flips, rulings


def essence(changes):
    fields = "frame", "status", "truth", "ruling", "previous", "version", "cause"
    return [{field: each[field] for field in fields if field in each} for each in changes]


def by_frame(flips):
    return sorted(essence(flips), key=lambda flip: flip["frame"])


def test_from_one_partition_and_again(pipeline, survey):
    path, frames, flips, rulings = survey
    for _ in range(2):
        pipeline.produce(path.read_bytes().splitlines(), partition=0, **{"compression.type": "zstd"})
        pipeline.settle()
        assert_same_documents(pipeline.documents(), frames)
        assert by_frame(pipeline.flips()) == by_frame(flips)
        assert by_frame(pipeline.rulings()) == by_frame(rulings)
        assert pipeline.rejections() == []


def test_from_every_partition_with_two_workers(pipeline, survey):
    path, frames, *_ = survey
    pipeline.start_worker()
    pipeline.produce(path.read_bytes().splitlines(), **{"compression.type": "zstd"})
    pipeline.settle()
    assert_same_documents(pipeline.documents(), frames, versions=False)


def test_fold_gives_the_same(survey):
    path, frames, flips, rulings = survey
    lines = run("fold", path, "--json").stdout.splitlines()
    assert_same_documents({each["frame"]: each for each in map(json.loads, lines)}, frames)
    assert essence(json_lines(run("fold", path, "--json", "--flips").stdout)) == flips
    assert by_frame(json_lines(run("fold", path, "--json", "--rulings").stdout)) == by_frame(rulings)


def test_the_demos_story(pipeline, shared, tmp_path):
    with pipeline.blocking_client() as client:
        story.tell(client)
    pipeline.settle()
    told = [event.model_dump(exclude_none=True) for _, events, _ in story.CHAPTERS for event in events]
    for time, event in enumerate(told, T0):
        event |= {"time": time} | ({"status": SYNONYMS[event["status"]]} if event.get("status") in SYNONYMS else {})
    (path := tmp_path / "story.jsonl").write_text("".join(json.dumps(event) + "\n" for event in told))
    frames, flips, rulings = reference(shared, path, "--latest")
    assert_same_documents(pipeline.documents(), frames)
    assert by_frame(pipeline.flips()) == by_frame(flips)
    assert by_frame(pipeline.rulings()) == by_frame(rulings)
