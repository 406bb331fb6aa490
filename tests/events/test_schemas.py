import json
import random
import shutil
import subprocess
from pathlib import Path

import pytest
from jsonschema import Draft7Validator

from normfusion.events import schemas
from tests.support.bad_input import BAD_INPUT
from tests.support.events import random_events

FOLDER = Path(__file__).parents[2] / "docs/schemas"
PARSE = """
const {Parser} = require("@asyncapi/parser");
const text = require("fs").readFileSync("asyncapi.json", "utf8");
Promise.all([text, text.replace('"receive"', '"listen"')].map((each) => new Parser().validate(each))).then((found) =>
  console.log(JSON.stringify(found.map((some) => some.filter((d) => d.severity === 0).map((d) => d.message)))));
"""


def validator(name):
    schema = json.loads((FOLDER / f"{name}.schema.json").read_text())
    Draft7Validator.check_schema(schema)
    return Draft7Validator(schema)


def test_the_files_are_current():
    assert {path.name: path.read_text() for path in FOLDER.iterdir()} == schemas.files(), "run `make schemas`"


def test_what_really_flows_is_valid(pipeline):
    events = random_events(random.Random(0), 200, erasures=2)
    pipeline.produce(events)
    pipeline.settle()
    for name, found in ("event", events), ("flip", pipeline.flips()), ("document", pipeline.documents().values()):
        assert found and all(map(validator(name).is_valid, found)) and not validator(name).is_valid({})


@pytest.mark.parametrize(
    "case", ["boolean for a number", "misspelt field", "status and mass", "blank speaker", "long name"]
)
def test_the_event_schema_refuses(case):
    assert not validator("event").is_valid(json.loads(BAD_INPUT[case][0]))


@pytest.mark.tools
def test_asyncapis_own_parser_accepts_the_document(tmp_path):
    shutil.copy(FOLDER / "asyncapi.json", tmp_path)
    subprocess.run(["npm", "install", "--silent", "--prefix", tmp_path, "@asyncapi/parser@3.4.0"], check=True)
    ours, broken = json.loads(
        subprocess.run(["node", "-e", PARSE], cwd=tmp_path, capture_output=True, check=True).stdout
    )
    assert ours == [] and broken
