"""Serving the explorer page, to whoever started it and to nobody else."""

import secrets
import socket
import tempfile
import webbrowser
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Unpack

from ...analysis.interface import ExploreKeywords
from ...cohorts.errors import InputError, require

LOOPBACK = "127.0.0.1"
OWN_NAMES = (LOOPBACK, "localhost")
# Whatever the page might be made to ask for, the browser fetches it from this server or not at all.
CONTENT_POLICY = (
    b"default-src 'self'; img-src data:; style-src 'self' 'unsafe-inline'; frame-ancestors 'none'"
)
HEADERS = [
    (b"content-security-policy", CONTENT_POLICY),
    (b"referrer-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
]
REFUSAL = "Open the whole address that `nevisim explore` printed, with its token."


def explore(
    source: Any = None,
    policy: str | None = None,
    *,
    port: int = 0,
    browser: bool = True,
    ready: Callable[[str], None] = print,
    **keywords: Unpack[ExploreKeywords],
) -> None:
    """Serve, until interrupted, a local page on which two people compare reward tables.

    Args:
        source: A cohort or a scenario, as for `Exploration`.
        policy: The policy, as for `Exploration`.
        port: The port on this machine's loopback address. 0 stands for any free one.
        browser: Whether to open the page in a browser.
        ready: Called with the page's address. That holds a secret token, without which the server
            answers nothing.
        **keywords: The options that analyses share. See `ExploreKeywords`.

    Raises:
        InputError: If an input is not valid, the port is taken, or the extra `explore` is not
            installed.
    """
    require("starlette", "explore")
    require("uvicorn", "explore")
    import uvicorn

    from ...analysis.exploration import Exploration
    from ..terminal import progress_bar
    from .routes import Explorer

    try:
        listener = socket.create_server((LOOPBACK, port))
    except (OSError, OverflowError) as error:
        raise InputError(
            f"Cannot listen on port {port}. Leave out --port for a free one."
        ) from error
    token = secrets.token_hex(24)
    with listener, tempfile.TemporaryDirectory(prefix="nevisim-") as private:
        with progress_bar() as progress:
            keywords["progress"] = keywords.get("progress") or progress
            exploration = Exploration(source, policy, **keywords)
            progress("Tracing the curve", 0)
            app = _guarded(Explorer(exploration).app(), token)
        address = f"http://{LOOPBACK}:{listener.getsockname()[1]}/?token={token}"
        ready(address)
        if browser:
            # Other accounts can read a browser's command line, but not this folder.
            launcher = Path(private, "explore.html")
            launcher.write_text(f'<meta http-equiv="refresh" content="0;url={address}">', "utf-8")
            webbrowser.open(launcher.as_uri())
        config = uvicorn.Config(
            app, ws="none", lifespan="off", log_level="warning", timeout_graceful_shutdown=2
        )
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])


def _guarded(app: Any, token: str) -> Any:
    """Serve `app` under the path /TOKEN/, to which the address /?token=TOKEN leads.

    The page's own requests, files and downloads are relative, so they carry the token too. A
    cookie would not do: browsers send it to every port, and so to other accounts' servers.
    """
    from starlette.requests import HTTPConnection
    from starlette.responses import PlainTextResponse, RedirectResponse

    def is_token(given: str) -> bool:
        return secrets.compare_digest(given.encode(errors="replace"), token.encode())

    async def guarded(scope: Any, receive: Any, send: Any) -> None:
        async def send_with_headers(message: Any) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *HEADERS]
            await send(message)

        request = HTTPConnection(scope)
        own_page = _from_own_page(request.headers)
        first, _, rest = scope["path"].removeprefix("/").partition("/")
        if own_page and is_token(first):
            await app(scope | {"path": f"/{rest}"}, receive, send_with_headers)
        elif own_page and is_token(request.query_params.get("token", "")):
            await RedirectResponse(f"/{token}/")(scope, receive, send)
        else:
            await PlainTextResponse(REFUSAL, 403)(scope, receive, send)

    return guarded


def _from_own_page(headers: Mapping[str, str]) -> bool:
    """A site open in the same browser can also reach loopback. Its name gives it away."""
    host = headers.get("host", "")
    origin = f"http://{host}"
    return host.partition(":")[0] in OWN_NAMES and headers.get("origin", origin) == origin
