"""Noticing that a file at a URL was replaced, since each part of it is a request of its own."""

from __future__ import annotations

from typing import Any

HOOK = "raise_for_status"
"""The option of a request in aiohttp that may be a function, which then sees each answer."""


class Versions:
    """Sees every answer for one URL, and refuses one that is of another file than the first."""

    def __init__(self, size: int | None = None) -> None:
        self.seen = {"size": str(size)} if size else {}

    async def check(self, response: Any) -> None:
        if response.status not in (200, 206):
            return
        for name, value in _marks(response).items():
            if value and self.seen.setdefault(name, value) != value:
                response.close()
                raise OSError(f"the file changed while it was read: it has another {name}")


def _marks(response: Any) -> dict[str, str]:
    """What tells one version of a file from another. Mirrors may differ in their dates."""
    headers = response.headers
    if headers.get("Content-Encoding", "identity") != "identity":
        return {}
    size = headers.get("Content-Range", "").partition("/")[2].strip("*")
    if response.method == "HEAD":
        size = headers.get("Content-Length", "").lstrip("0")
    if tag := headers.get("ETag"):
        return {"ETag": tag.removeprefix("W/"), "size": size}
    return {"date": headers.get("Last-Modified", ""), "size": size}
