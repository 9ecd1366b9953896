"""URLs as text: telling one, finding its neighbours, and showing it without its secrets.

fsspec joins several into a chain, as in `zip://m.onnx::https://host/all.zip`. Each is a link.
"""

from __future__ import annotations

import os
import posixpath
import re
import urllib.parse
from collections.abc import Iterable

from onnxmodel.errors import ExternalDataError

_SCHEME = r"[A-Za-z][A-Za-z0-9+.-]{1,30}"  # two letters or more, which tells it from a drive
_AUTHORITY = re.compile(r"(?<=://)(?:[^/?#]*@)?([^/?#]*)")  # its group is the host and the port
_HOST = re.compile(r"(\[.*\]|[^:]*)(:\d*)?")
_IN_TEXT = re.compile(rf"{_SCHEME}://\S*[^\s'\",:;)>]")
_NEVER_ESCAPED = "%!$&'()*+,/:;=?@[]~"


def is_url(name: str) -> bool:
    has_scheme = re.match(rf"({_SCHEME}::)*{_SCHEME}://|\w*cache::", name)
    return bool(has_scheme) and not os.path.exists(name)


def is_http(link: str) -> bool:
    return link.lower().startswith(("http://", "https://"))


def links(url: str) -> list[str]:
    """An HTTP link is the last, so `::` in its host or its query does not split it."""
    found = url.split("::")
    for index, link in enumerate(found):
        if is_http(link):
            return [*found[:index], "::".join(found[index:])]
    return found


def _named_link(chain: list[str]) -> int:
    """The first link with a path, which is the file's. A cache has none."""
    with_path = (i for i, link in enumerate(chain) if link.partition("://")[2])
    return next(with_path, len(chain) - 1)


def file_name(url: str) -> str:
    """The part whose suffix tells the format."""
    chain = links(url)
    link = chain[_named_link(chain)]
    return urllib.parse.urlsplit(link).path if is_http(link) else link


def beside(url: str, location: str) -> str:
    """The URL of a data file. A model may lead to nothing outside its own folder."""
    relative = posixpath.normpath(location)
    if relative.split("/")[0] in ("", ".", "..") or re.search(r"[\\:\0]", relative):
        raise ExternalDataError(f"the location {location!r} is not in the model's folder")
    chain = links(url)
    index = _named_link(chain)
    if is_http(chain[index]):
        chain[index] = urllib.parse.urljoin(chain[index], urllib.parse.quote(os.fsencode(relative)))
    else:
        chain[index] = posixpath.join(chain[index][: chain[index].rfind("/") + 1], relative)
    return "::".join(chain)


def as_sent(link: str) -> str:
    """An HTTP link with only what cannot be sent escaped, since a signature covers its spelling."""
    try:
        parts = urllib.parse.urlsplit(link)
    except ValueError:  # its message quotes what may be a password
        raise ValueError("its host is not valid; escape the signs in a password") from None
    user, at, host = parts.netloc.rpartition("@")
    host = host if host.isascii() else host.encode("idna").decode()
    user, path, query = (
        urllib.parse.quote(os.fsencode(part), _NEVER_ESCAPED)
        for part in (user, parts.path, parts.query)
    )
    return urllib.parse.urlunsplit((parts.scheme, user + at + host, path, query, ""))


def is_garbled(url: str) -> bool:
    """Whether a port is no number, as when a password has a sign that was not escaped."""
    authorities = (_AUTHORITY.search(link) for link in links(url))
    return any(found and not _HOST.fullmatch(found[1]) for found in authorities)


def shown(url: str) -> str:
    """A URL with no user, password, query or fragment."""
    if is_garbled(url):  # nobody can tell where its password ends
        return f"{url.partition('://')[0]}://..."
    bare = (_AUTHORITY.sub(r"\1", link, count=1) for link in links(url))
    return "::".join(re.split("[?#]", link)[0] for link in bare)


def without_secrets(message: str, arguments: Iterable[str]) -> str:
    """Show each URL in a message as `shown` does. Those among the arguments may hold spaces."""
    for argument in arguments:
        if found := re.search(rf"{_SCHEME}://.*", argument, re.S):
            for spelling in (found[0], repr(found[0])[1:-1]):
                message = message.replace(spelling, shown(spelling))
    return _IN_TEXT.sub(lambda found: shown(found[0]), message)
