"""Each private name of a library that `normfusion/internals/` uses or overrides is listed here, and must exist."""

import ast
import io
from pathlib import Path

import faust
import openpyxl
import pytest
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.consumer.fetcher import FetchResult, PartitionRecords
from aiokafka.record import default_records
from aiokafka.record.memory_records import MemoryRecords
from faust.transport.drivers import aiokafka as driver

from normfusion import internals
from normfusion.internals.faust_app import GroupApp

NAMES = {
    "consumer": ["_client", "_fetcher", "_subscription"],
    "connections": ["_request_timeout_ms"],
    "fetcher": ["_records", "_max_partition_fetch_bytes", "_fetch_max_bytes"],
    "fetch result": ["_partition_records"],
    "fetched records": ["_records", "_records_iterator", "_aborted_producers", "_consume_aborted_up_to", "_tp"],
    "records module": ["_DefaultRecordBatchPy"],
    "batch": ["_buffer"],
    "producer": ["_message_accumulator", "_sender", "_txn_manager"],
    "batch builder": ["_builder", "_relative_offset"],
    "app": ["_on_partitions_assigned", "_on_partitions_revoked"],
    "Faust's consumer": ["_new_consumer_thread"],
    "our consumer": ["_thread"],
    "Faust's thread": ["_consumer", "_ensure_consumer"],
    "sheet": ["_get_source"],
}


@pytest.fixture
async def owners(servers):
    openpyxl.Workbook().save(saved := io.BytesIO())
    fetched = PartitionRecords(partition := TopicPartition("t", 0), MemoryRecords(b""), [], 0, None, None, False, 1)
    async with (
        AIOKafkaConsumer(bootstrap_servers=servers[0]) as consumer,
        AIOKafkaProducer(bootstrap_servers=servers[0]) as producer,
    ):
        yield {
            "consumer": consumer,
            "connections": consumer._client,
            "fetcher": consumer._fetcher,
            "fetch result": FetchResult(partition, assignment=None, partition_records=fetched, backoff=0),
            "fetched records": fetched,
            "records module": default_records,
            "batch": default_records._DefaultRecordBatchPy(bytes(100)),
            "producer": producer,
            "batch builder": producer.create_batch(),
            "app": faust.App,
            "Faust's consumer": driver.Consumer,
            "our consumer": GroupApp("group", {}).consumer,
            "Faust's thread": driver.AIOKafkaConsumerThread,
            "sheet": openpyxl.load_workbook(saved, read_only=True).active,
        }


@pytest.mark.parametrize(("owner", "name"), [(owner, name) for owner, names in NAMES.items() for name in names])
async def test_the_name_exists(owners, owner, name):
    assert hasattr(owners[owner], name)


def test_every_private_name_that_is_read_from_a_library_is_listed():
    nodes = [
        node for path in Path(internals.__file__).parent.glob("*.py") for node in ast.walk(ast.parse(path.read_text()))
    ]
    used = {n.attr for n in nodes if isinstance(n, ast.Attribute) and ast.unparse(n.value) not in ("self", "super()")}
    used |= {alias.name for node in nodes if isinstance(node, ast.ImportFrom) for alias in node.names}
    private = {name for name in used if name.startswith("_") and not name.endswith("__")}
    assert len(private) > 15 and private <= {name for names in NAMES.values() for name in names}
