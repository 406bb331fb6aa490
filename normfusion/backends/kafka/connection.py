"""This module says how every Kafka client connects, and what its failures mean."""

import asyncio
import ssl
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, Self

from aiokafka.conn import collect_hosts, create_conn
from aiokafka.errors import (
    KafkaConnectionError,
    KafkaError,
    NodeNotReadyError,
    SaslAuthenticationFailed,
    UnsupportedSaslMechanismError,
)

from normfusion.errors import InvalidSettings, Unavailable
from normfusion.settings import Settings

TIMEOUT_SECONDS = 10.0
"""Every request gets this deadline, since aiokafka retries many of them for ever."""


def options(settings: Settings) -> dict[str, Any]:
    return {
        "bootstrap_servers": settings.kafka,
        "client_id": "normfusion",
        "request_timeout_ms": int(1000 * TIMEOUT_SECONDS),
        "retry_backoff_ms": 50,
        **_security(settings),
    }


def _security(settings: Settings) -> dict[str, Any]:
    implied = bool(settings.kafka_ca or settings.kafka_cert or settings.kafka_username)
    tls = implied if settings.kafka_tls is None else settings.kafka_tls
    return {
        "security_protocol": ("SASL_" if settings.kafka_username else "") + ("SSL" if tls else "PLAINTEXT"),
        "ssl_context": _tls_context(settings) if tls else None,
        "sasl_mechanism": settings.kafka_sasl,
        "sasl_plain_username": settings.kafka_username,
        "sasl_plain_password": settings.kafka_password,
    }


def _tls_context(settings: Settings) -> ssl.SSLContext:
    """It verifies the broker's certificate and its host name."""
    try:
        context = ssl.create_default_context(cafile=settings.kafka_ca)
        if settings.kafka_cert:
            context.load_cert_chain(settings.kafka_cert, settings.kafka_key)
    except OSError as error:
        raise InvalidSettings(
            f"settings `kafka_ca`, `kafka_cert` and `kafka_key`: not PEM files that fit ({error})"
        ) from None
    return context


@asynccontextmanager
async def translate_errors(settings: Settings, seconds: float | None = TIMEOUT_SECONDS) -> AsyncIterator[None]:
    """Put a deadline on the block, and raise `Unavailable` for whatever goes wrong with Kafka in it."""
    try:
        async with asyncio.timeout(seconds):
            yield
    except (KafkaConnectionError, NodeNotReadyError, OSError):
        raise Unavailable("Kafka", f"cannot reach Kafka at {settings.kafka}: {await _remedy(settings)}") from None
    except KafkaError as error:
        raise Unavailable("Kafka", f"Kafka at {settings.kafka} refused a request: {error}") from None


class Connected(ABC):
    """This class is a Kafka client for `async with`, which is closed even if it fails to start."""

    _settings: Settings

    async def __aenter__(self) -> Self:
        try:
            async with translate_errors(self._settings):
                await self._start()
        except BaseException:
            await self.__aexit__()
            raise
        return self

    @abstractmethod
    async def _start(self) -> None: ...

    @abstractmethod
    async def __aexit__(self, *_: object) -> None: ...


async def _remedy(settings: Settings) -> str:
    """Return advice on a failed connection. aiokafka hides the cause, so this tries once more by hand."""
    host, port, _ = collect_hosts(settings.kafka)[0]
    try:
        (await asyncio.wait_for(create_conn(host, port, **_security(settings)), 2)).close()
    except ssl.SSLCertVerificationError as error:
        return f"its certificate cannot be verified ({error.verify_message}); set NORMFUSION_KAFKA_CA"
    except (SaslAuthenticationFailed, UnsupportedSaslMechanismError):
        return "it refused the login; check NORMFUSION_KAFKA_USERNAME, _PASSWORD and _SASL"
    except (KafkaError, ssl.SSLError, ConnectionResetError):
        return "it hung up; check NORMFUSION_KAFKA, and whether it wants NORMFUSION_KAFKA_TLS or _USERNAME"
    except OSError:
        return "start it (`normfusion dev` runs one), or set NORMFUSION_KAFKA"
    return "it answers, but a request failed; check that every broker is up and reachable at its advertised address"
