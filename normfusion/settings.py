"""Settings come from flags, then NORMFUSION_* variables, then normfusion.toml."""

import os
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, FilePath, ValidationError, field_validator
from pydantic_core import from_json
from pydantic_settings import BaseSettings, EnvSettingsSource, NoDecode

from normfusion.errors import InvalidSettings
from normfusion.events import fields
from normfusion.guardrails import Entailments, Guardrail
from normfusion.theory.rules import Rules, spelled_duration

PREFIX = "NORMFUSION_"
DEFAULT_PARTITIONS = 8

_Share = Annotated[float, Field(ge=0, le=1)]
_ADDRESS = re.compile(r"(\[[0-9a-fA-F:.]+\]|[\w.-]+)(:\d{1,5})?")
_ADDING_UP = {"never", "entailments"}
_RESERVED = {"frame", "frames", "private"}  # as namespaces, their keys would mingle with the default pipeline's


class Settings(Rules, frozen=True, hide_input_in_errors=True):
    """A rule that was not given has its default in a new pipeline, and is as stored in one that exists."""

    kafka: str = "localhost:9092"
    """These are brokers, as `host:port,...`."""
    kafka_tls: bool | None = None
    """If this is unset, a certificate or a user name turns it on, so that no password travels in the clear."""
    kafka_ca: FilePath | None = None
    """This is the authority that signed the brokers' certificates. The default is the system's."""
    kafka_cert: FilePath | None = None
    kafka_key: FilePath | None = None
    """This and `kafka_cert` are for brokers that ask for a client certificate."""
    kafka_sasl: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "SCRAM-SHA-512"
    kafka_username: str | None = None
    kafka_password: Annotated[str, Field(repr=False)] = ""
    redis: Annotated[str, Field(repr=False)] = "redis://localhost:6379"
    """This is a Redis URL."""
    namespace: str = ""
    """This sets the pipeline's topics, group and keys apart from others on the same servers."""
    partitions: Annotated[int, Field(ge=1, le=4096)] | None = None
    """Every topic that a worker creates has this many. If unset, it is as stored, or 8 for a new pipeline."""
    default_reliability: _Share = 1.0
    """This is for testimony that states none, from a discourse that `reliability` does not list."""
    reliability: Annotated[dict[str, _Share], NoDecode] = Field(default_factory=dict)
    """These are for testimony that states none, by discourse."""
    never: Annotated[tuple[Guardrail, ...], NoDecode] = ()
    """`may` answers no to these, whatever any population believes."""
    entailments: Annotated[Entailments, NoDecode] = ()
    """In each pair, doing the first is doing the second, so a guardrail against the second covers the first."""
    web_host: str = "127.0.0.1"
    """This is where a worker serves its health."""
    web_port: Annotated[int, Field(ge=0, le=65535)] = 0
    """This is the worker's health port. 0 takes a free one."""
    http_host: str = "127.0.0.1"
    """This is where `serve` listens. Anything but loopback needs a token."""
    http_port: Annotated[int, Field(ge=0, le=65535)] = 8420
    http_token: Annotated[str, Field(repr=False)] = ""
    """If set, every request for data must send `Authorization: Bearer <token>`."""
    http_origins: str = ""
    """These are other sites whose pages may call the service, and names that it goes by: `https://a.example,...`."""
    purge_delay: Annotated[str, BeforeValidator(spelled_duration)] = "6h"
    """A worker removes from the log what was erased this long ago. It does so for many erasures at once."""
    skip_lost: bool = False
    """Lets a worker go on past input that expired before it was read."""
    log_format: Literal["text", "json"] = "text"
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """`debug` adds the libraries' own messages."""

    @classmethod
    def load(cls, config: str | Path | None = None, **flags: Any) -> "Settings":
        """Read the file and the environment. `flags` that are not None win over both."""
        return cls._checked(_from_file(config), _from_environment(), flags)

    def replace(self, **flags: Any) -> "Settings":
        return self._checked({name: getattr(self, name) for name in self.model_fields_set}, flags)

    @classmethod
    def _checked(cls, *sources: dict[str, Any]) -> "Settings":
        """Later sources win. Guardrails add up instead, so that giving one never drops another."""
        given = [{name: value for name, value in source.items() if value is not None} for source in sources]
        try:
            merged = {name: value for source in given for name, value in source.items()}
            for name in merged.keys() & _ADDING_UP:
                parts = (cls.model_validate({name: source[name]}) for source in given if name in source)
                merged[name] = tuple(dict.fromkeys(each for part in parts for each in getattr(part, name)))
            return cls.model_validate(merged)
        except ValidationError as error:
            fault = error.errors()[0]
            cause = "there is no such setting" if fault["type"] == "extra_forbidden" else fault["msg"]
            name = ".".join(map(str, fault["loc"]))
            raise InvalidSettings(f"setting `{name}`: {cause.removeprefix('Value error, ')}") from None

    @property
    def rules(self) -> Rules:
        return Rules(**{name: getattr(self, name) for name in Rules.model_fields})

    def scoped(self, name: str) -> str:
        """Return a topic's or a group's name in this namespace."""
        return f"{self.namespace}.{name}" if self.namespace else name

    @field_validator("kafka")
    @classmethod
    def _addresses(cls, kafka: str) -> str:
        addresses = [address.strip() for address in kafka.split(",")]
        if not all(map(_ADDRESS.fullmatch, addresses)):
            raise ValueError("must be host:port, or several with commas between")
        return ",".join(addresses)

    @field_validator("namespace")
    @classmethod
    def _usable_in_names(cls, namespace: str) -> str:
        if not re.fullmatch(r"[A-Za-z0-9._-]{0,100}", namespace):
            raise ValueError("may have up to 100 letters, digits, dots, dashes and underscores")
        if namespace in _RESERVED:
            raise ValueError(f"{namespace!r} is reserved")
        return namespace

    @field_validator("reliability", "never", "entailments", mode="before")
    @classmethod
    def _json_table(cls, table: object) -> object:
        return from_json(table) if isinstance(table, str) else table

    @field_validator("reliability")
    @classmethod
    def _by_canonical_name(cls, table: dict[str, float]) -> dict[str, float]:
        by_name = {fields.name("discourse", discourse): figure for discourse, figure in table.items()}
        if len(by_name) < len(table):
            raise ValueError("lists one discourse twice, in different spellings")
        return by_name


class _Variables(Settings, BaseSettings, frozen=True, defer_build=True):
    """This has the same fields for pydantic-settings. A plain `Settings()` must not read the environment."""


def _from_environment() -> dict[str, Any]:
    return EnvSettingsSource(_Variables, env_prefix=PREFIX, env_ignore_empty=True)()


def _from_file(config: str | Path | None) -> dict[str, Any]:
    named = config or os.environ.get(PREFIX + "CONFIG")
    path = Path(named or "normfusion.toml")
    if not named and not path.exists():
        return {}
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InvalidSettings(f"cannot read {path}: {error}") from None
