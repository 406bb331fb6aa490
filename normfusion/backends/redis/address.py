"""This module parses NORMFUSION_REDIS: redis-py's URLs, with room for several hosts and for Sentinel."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from redis.asyncio.connection import parse_url

from normfusion.errors import InvalidSettings

_FORMS = "redis://host:6379, rediss://user:password@host:6379 or redis+sentinel://host:26379,host:26379/master"


@dataclass(frozen=True)
class Address:
    hosts: list[tuple[str, int]]
    """There are none for a Unix socket."""
    options: dict[str, Any]
    """These are the options of redis-py's connections, without the host."""
    tls: bool
    master: str | None
    """This is the name to ask the hosts for, if they are sentinels."""
    shown: str
    """This is the address with no password in it."""

    @classmethod
    def parse(cls, given: str) -> "Address":
        try:
            scheme, _, rest = given.partition("://")
            authority, slash, path = rest.partition("?")[0].partition("/")
            login, at, hosts = authority.rpartition("@")
            scheme, sentinel, _ = scheme.partition("+sentinel")
            master, _, db = path.partition("/") if sentinel else ("", "", path)
            if sentinel and not master:
                raise ValueError
            options = dict(parse_url(f"{scheme}://{login}{at}host{slash}{db}?{rest.partition('?')[2]}"))
            if scheme == "unix":
                return cls([], options, False, None, str(options["path"]))
            places = [urlsplit("//" + host) for host in hosts.split(",")]
            found = [(place.hostname or "localhost", place.port or (26379 if sentinel else 6379)) for place in places]
            if db and not db.isdigit():  # most likely a password with a slash in it
                raise ValueError
        except (ValueError, KeyError):
            message = f"setting `redis`: must be a URL such as {_FORMS}, with any / ? # @ in the password %-encoded"
            raise InvalidSettings(message) from None
        options = {name: value for name, value in options.items() if name not in ("host", "connection_class")}
        return cls(found, options, scheme == "rediss", master or None, ",".join(f"{h}:{p}" for h, p in found))
