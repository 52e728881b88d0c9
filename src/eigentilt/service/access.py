"""Who may use the service: anyone with the token, or without one, only this machine's own programs."""

import re
import secrets
import socket
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from ipaddress import ip_address
from typing import Annotated
from urllib.parse import urlsplit

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from eigentilt.errors import InputError


@dataclass(frozen=True)
class Listener:
    socket: socket.socket
    url: str
    token: str | None = field(repr=False)


def listen(host: str, port: int, token: str | None) -> Listener:
    """Port 0 takes any free one."""
    if token is not None and not re.fullmatch(r"[!-~]{16,}", token):
        raise InputError(
            "The token must be 16 or more ASCII characters with no blanks. `openssl rand -hex 32` makes one."
        )
    if not 0 <= port < 2**16:
        raise InputError(f"The port must lie between 0 and 65535, not {port}.")
    try:
        # A name is resolved once, so that the address that is checked is the one that is bound.
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        if token is None and not ip_address(address[0]).is_loopback:
            raise InputError(
                f"Other machines could reach {host}, so it needs a token. "
                "Set EIGENTILT_TOKEN or pass --token-file."
            )
        bound = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        raise InputError(f'Can\'t listen on "{host}", port {port}: {error}.') from error
    # asyncio leaves Nagle's algorithm on for a socket made this way, which would hold each answer for 40 ms.
    bound.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    name, port = bound.getsockname()[:2]
    return Listener(bound, f"http://[{name}]:{port}" if ":" in name else f"http://{name}:{port}", token)


def require_token(token: str) -> Callable[..., Awaitable[None]]:
    bearer = HTTPBearer(auto_error=False)

    async def check(given: Annotated[HTTPAuthorizationCredentials | None, Depends(bearer)]) -> None:
        if not (given and secrets.compare_digest(given.credentials.encode(), token.encode())):
            raise HTTPException(
                401,
                'The token is missing or wrong. Send the header "Authorization: Bearer TOKEN".',
                {"WWW-Authenticate": "Bearer"},
            )

    return check


async def require_local(request: Request) -> None:
    """A web page can reach loopback too: by posting across sites, or by pointing its own name at it."""
    host = request.headers.get("host", "")
    if not _names_loopback(host):
        raise HTTPException(403, "Without a token, the Host header must be localhost or a loopback address.")
    if request.headers.get("origin") not in (None, f"http://{host}"):
        raise HTTPException(403, "Requests from other sites' pages are refused.")


def _names_loopback(host: str) -> bool:
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or ip_address(name).is_loopback
    except ValueError:
        return False
