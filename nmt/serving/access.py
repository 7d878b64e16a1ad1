"""Who may use the server: the names it answers to, the sites whose pages may call it, and its key.

Any page in the user's browser can send requests to this machine. Its `Origin` header gives it away, unless its site
has pointed its own name at this machine (DNS rebinding). Then the `Host` header does.
"""

import ipaddress
import re
import secrets
import socket
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from nmt.display.names import shortened
from nmt.serving.log import BoundedLog
from nmt.support.errors import UsageError

PRIVATE_SUFFIXES = (".local", ".internal", ".home.arpa")  # Reserved, so that no public site has them.
DEFAULT_PORTS = {"http": 80, "https": 443}
_HOST_AND_PORT = re.compile(r"(?:\[(?P<ipv6>[0-9a-f:.]+)\]|(?P<name>[\w*.-]+))(?::(?:\d+|\*))?", re.ASCII)


@dataclass(frozen=True)
class Access:
    """The rules for requests. `hosts` and `origins` come from `host_pattern` and `origin_pattern`."""

    api_key: str | None = None
    hosts: Sequence[str] = ()
    origins: Sequence[str] = ()
    is_on_network: bool = False
    """Whether the server listens on more than loopback."""

    @property
    def origin_regex(self) -> str:
        return _any_of(self.origins)

    def allows_host(self, header: str) -> bool:
        name = _host_name(header)
        if name.rpartition(".")[2] == "localhost" or re.fullmatch(_any_of(self.hosts), name):
            return True
        if self.is_on_network and self.api_key:  # A foreign page does not have the key.
            return True
        try:
            address = ipaddress.ip_address(name)
        except ValueError:
            return self.is_on_network and _is_private_name(name)
        return self.is_on_network or address.is_loopback or address.is_unspecified

    def allows_origin(self, headers: Headers) -> bool:
        """Returns whether a request comes from no page, from the server's own, or from an allowed one."""
        origin = headers.get("origin")
        return (
            origin is None
            or origin in (f"{scheme}://{headers.get('host', '').lower()}" for scheme in DEFAULT_PORTS)
            or headers.get("sec-fetch-site") == "same-origin"  # A proxy may have rewritten Host. No page can set this.
            or re.fullmatch(self.origin_regex, origin) is not None
        )

    def check_key(self, given: str) -> None:
        if not self.api_key:
            return
        if not given:
            raise HTTPException(400, "This server needs an API key, in the api_key parameter")
        if not secrets.compare_digest(given.encode(), self.api_key.encode(errors="surrogateescape")):
            raise HTTPException(403, "Invalid API key")


class AccessMiddleware:
    """Refuses a foreign `Host` or `Origin`, and names the option that allows it.

    Starlette's `TrustedHostMiddleware` cannot allow every IP address, and its refusal is not the API's JSON.
    """

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self.app, self.access, self.log = app, access, BoundedLog("refusals")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        host = headers.get("host", "localhost")  # Health checks over HTTP/1.0 send none. Browsers always do.
        if not self.access.allows_host(host):
            status, kind, value = 400, "host", _host_name(host) or host
        elif scope["method"] not in ("GET", "HEAD") and not self.access.allows_origin(headers):
            status, kind, value = 403, "origin", headers["origin"]
        else:
            return await self.app(scope, receive, send)
        value = shortened(value, 200)
        reason = f"{kind} {value} is not allowed. If you trust it, start nmt serve with --allow-{kind} {value}"
        self.log.warn(f"refused a request: its {reason}")  # A browser hides the answer from a foreign page.
        await JSONResponse({"error": f"The {reason}"}, status)(scope, receive, send)


def host_pattern(given: str) -> str:
    """Returns the name in a value of `--allow-host`, which may be written with a port or as a URL."""
    authority = given.rpartition("://")[2].partition("/")[0]
    if name := _host_name(_as_ascii(authority)) or _host_name(f"[{authority}]"):
        return name
    raise UsageError(f"--allow-host takes one name, such as translate.example.org, and not {given!r}")


def origin_pattern(given: str) -> str:
    """Returns a value of `--allow-origin` as a browser sends it: in lower case, with no path or default port."""
    if given in ("*", "null"):  # A page that is opened from a file has the origin `null`.
        return given
    try:
        scheme, authority, *_ = urlsplit(given)
    except ValueError:
        scheme = authority = ""
    if not (scheme and _host_name(authority := _as_ascii(authority))):
        raise UsageError(f"--allow-origin takes one site, such as https://example.org, and not {given!r}")
    return f"{scheme}://{authority.lower()}".removesuffix(f":{DEFAULT_PORTS.get(scheme)}")


def _host_name(authority: str) -> str:
    """Returns the name or address in `HOST[:PORT]`, or an empty string if that is malformed."""
    found = _HOST_AND_PORT.fullmatch(authority.lower())
    return (found["ipv6"] or found["name"].removesuffix(".")) if found else ""


def _as_ascii(authority: str) -> str:
    """Spells an international name as a browser sends it. A malformed one becomes an empty string."""
    name, colon, port = authority.partition(":")
    try:
        return name.encode("idna").decode() + colon + port
    except UnicodeError:
        return ""


def _is_private_name(name: str) -> bool:
    """Returns whether a name cannot be a public site's. A container's name, for one, has no dot."""
    return bool(name) and ("." not in name or name.endswith(PRIVATE_SUFFIXES) or name == socket.gethostname().lower())


def _any_of(patterns: Sequence[str]) -> str:
    """Returns a regular expression for these patterns, in which `*` stands for anything."""
    return "|".join(re.escape(pattern).replace(r"\*", ".*") for pattern in patterns) or "(?!)"
