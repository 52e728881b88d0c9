"""How connections end: late enough that a refusal is heard, and never at a stalled client's leisure."""

import asyncio

from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.protocols.http.h11_impl import H11Protocol


def lingering(app: ASGIApp) -> ASGIApp:
    """After an early answer, discard the rest of the upload.

    Many clients read only once they have sent everything. Closing would show them a broken pipe and no cause.
    """

    async def call(scope: Scope, receive: Receive, send: Send) -> None:
        unread = scope["method"] in ("POST", "PUT")

        async def tracked_receive() -> Message:
            nonlocal unread
            message = await receive()
            unread = unread and message.get("more_body", False)
            return message

        async def patient_send(message: Message) -> None:
            if unread and message["type"] == "http.response.body" and not message.get("more_body"):
                await send({**message, "more_body": True})
                while unread:
                    await tracked_receive()
                message = {"type": "http.response.body"}
            await send(message)

        await app(scope, tracked_receive, patient_send)

    return call


def impatient_protocol(seconds: float) -> type[asyncio.Protocol]:
    """uvicorn alone waits for ever for a request's headers, and for a client to take its answer."""

    class Impatient(H11Protocol):
        def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
            self.access_log = False  # requests are not logged, whatever handlers the host has
            super().connection_made(transport)
            self._watch()

        def connection_lost(self, exc: Exception | None) -> None:
            self._timer.cancel()
            super().connection_lost(exc)

        def _watch(self) -> None:
            self._timer = self.loop.call_later(seconds, self._check, self.cycle, self._is_clients_turn())

        def _check(self, cycle: object, was_clients_turn: bool) -> None:
            if cycle is self.cycle and was_clients_turn and self._is_clients_turn():
                self.transport.abort()
            else:
                self._watch()

        def _is_clients_turn(self) -> bool:
            """An upload that is being read is not: it has its own deadline, and gets an answer."""
            return self.cycle is None or self.cycle.response_started or self.flow.write_paused

    return Impatient
