"""A stretch of network that can fail: a relay on a port of its own."""

import asyncio
from contextlib import suppress


class Link:
    def __init__(self, connect=None):
        self.connect = connect
        """Opens a stream to the far end. While it is None, every connection is dropped."""
        self.swallows = None
        """Says of some bytes from the far end whether their connection is cut in their place."""
        self.swallowed = 0
        self.passes_on_hang_ups = True
        self.flowing = asyncio.Event()
        """While it is clear, bytes are held up and neither end is told."""
        self.flowing.set()
        self._ends = set()

    async def __aenter__(self):
        self._listener = await asyncio.start_server(self._relay, "127.0.0.1", 0)
        self.port = self._listener.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *_):
        self._listener.close()
        self.flowing.set()
        while self._ends:
            self.cut()
            await asyncio.sleep(0.01)

    def cut(self):
        for end in self._ends:
            end.transport.abort()

    async def _relay(self, near_reader, near):
        ends = {near}
        self._ends |= ends
        with suppress(OSError):
            if self.connect:
                far_reader, far = await self.connect()
                ends.add(far)
                self._ends |= ends
                await asyncio.gather(
                    self._carry(near_reader, far, is_answer=False),
                    self._carry(far_reader, near, is_answer=True),
                )
        self._ends -= ends
        for end in ends:
            end.close()

    async def _carry(self, reader, writer, *, is_answer):
        with suppress(OSError):
            while data := await reader.read(2**16):
                await self.flowing.wait()
                if writer.is_closing():
                    break
                if is_answer and self.swallows and self.swallows(data):
                    self.swallowed += 1
                    break
                writer.write(data)
                await writer.drain()
        if self.passes_on_hang_ups:
            writer.close()
