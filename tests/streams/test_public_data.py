"""Public data sets, as they are, through the pipeline, against their published totals."""

import csv
from pathlib import Path

import pytest

from tests.streams.test_reference import survey  # noqa: F401
from tests.support.oracle import assert_same_documents
from tests.support.pipeline import json_lines

MAPPINGS = Path(__file__).parents[2] / "examples/mappings"


def rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("policy", ["every", "latest"])
@pytest.mark.parametrize("conversation", ["polis-brexit", "polis-seattle"])
def test_polis(idle, shared, conversation, policy):
    folder = shared / "data" / conversation
    idle.start_worker(policy=policy)
    done = idle.run("send", folder / "votes.csv", "--mapping", MAPPINGS / "polis-votes.toml", "--wait")
    assert done.returncode == 0, done.stderr
    published = {
        each["comment-id"]: (int(each["agrees"]), int(each["disagrees"])) for each in rows(folder / "comments.csv")
    }
    if policy == "latest":
        voters = rows(folder / "participants-votes.csv")
        published = {id: tuple(sum(each[id] == vote for each in voters) for vote in ("1", "-1")) for id in published}
    tallies = {key.split("|")[1]: each["tally"] for key, each in idle.documents().items()}
    assert {id: (each.get("permissible", 0), each.get("impermissible", 0)) for id, each in tallies.items()} == published


def test_flying_etiquette(pipeline, shared, survey):  # noqa: F811
    path = shared / "data/flying-etiquette/flying-etiquette.csv"
    assert pipeline.run("send", path, "--mapping", MAPPINGS / "flying-etiquette.toml", "--wait").returncode == 0
    assert_same_documents(documents := pipeline.documents(), survey[1])
    reclining = documents["us flyers|reclining your seat|on a plane"]
    assert (reclining["tally"]["impermissible"], reclining["count"]) == (352, 854)

    regions = {key.split("|")[0] for key in documents} - {"us flyers"}
    ranking = json_lines(pipeline.run("compare", *regions, "--by", "population", "--json").stdout)
    differences = [each["difference"] for each in ranking]
    assert len(regions) == len(set(differences)) == 9 and differences == sorted(differences, reverse=True)
