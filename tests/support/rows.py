"""Records and events as the rows that a router makes of them."""

from normfusion.columns.rows import concatenate
from normfusion.ingest.row_builder import RowBuilder
from normfusion.settings import Settings
from tests.support.events import encoded


def routed(records, **settings):
    routing = RowBuilder(Settings(**settings))
    errors = {index: error for _, some in routing.add(records, str) for index, error in some.items()}
    return routing.take(), errors


def rows_of(events, **settings):
    return concatenate([routed(list(map(encoded, events)), **settings)[0]])
