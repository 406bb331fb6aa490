"""What every part of a running worker shares."""

from dataclasses import dataclass

from normfusion.charter import Charter
from normfusion.kafka.topics import Topics
from normfusion.settings import Settings
from streams.group import Group


@dataclass(frozen=True)
class Pipeline:
    settings: Settings
    topics: Topics
    charter: Charter
    group: Group
