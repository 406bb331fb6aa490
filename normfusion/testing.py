"""This module offers a whole pipeline in memory, with the client's interface, for your own tests.

    async with MemoryClient() as client:
        await client.send(event)
        assert (await client.get("flarps", "wearing shoes")).believed == ["omissible"]

It runs the same validation, fold and questions as the real one. Settings come only from what it is given.
"""

from normfusion.client.memory import BlockingMemoryClient, MemoryClient

__all__ = ["BlockingMemoryClient", "MemoryClient"]
