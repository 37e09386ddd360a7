"""Fetching part of a remote file together with the version that it is of, which fsspec's `cat_file` drops."""

from typing import Any

Info = dict[str, Any]  # as fsspec's `info` gives it
MOST_WITHOUT_RANGES = 2**28  # bytes that are held in memory of a server that sends only whole files


def fetch_range(system: Any, path: str, start: int, end: int) -> tuple[bytes, Info | None]:
    """The bytes, and what the same reply says of the whole file. None where that takes another request."""
    from fsspec import AbstractFileSystem
    from fsspec.asyn import sync

    kind = type(system).__name__
    if kind == "S3FileSystem":
        return _from_s3(system, path, f"bytes={start}-{end - 1}")
    if kind == "HTTPFileSystem":
        return sync(system.loop, _from_web, system, path, f"bytes={start}-{end - 1}")
    # The general `cat_file` opens the file, and would read megabytes ahead.
    options = {"cache_type": "none"} if type(system).cat_file is AbstractFileSystem.cat_file else {}
    return system.cat_file(path, start=start, end=end, **options), None


def _from_s3(system: Any, path: str, span: str) -> tuple[bytes, Info | None]:
    from fsspec.asyn import sync

    bucket, key, version = system.split_path(path)
    chosen = {"VersionId": version} if version else {}
    reply = system.call_s3("get_object", Bucket=bucket, Key=key, Range=span, **chosen, **system.req_kw)
    data = sync(system.loop, _content, reply["Body"])
    return data, _whole_file(reply.get("ContentRange", ""), {"ETag": reply.get("ETag")})


async def _content(body: Any) -> bytes:
    try:
        return await body.read()
    finally:
        body.close()


async def _from_web(system: Any, url: str, span: str) -> tuple[bytes, Info | None]:
    options = dict(system.kwargs)
    options["headers"] = {**options.get("headers", {}), "Range": span, "Accept-Encoding": "identity"}
    session = await system.set_session()
    async with session.get(system.encode_url(url), **options) as reply:
        if reply.status == 404:
            raise FileNotFoundError("the server no longer has it")
        reply.raise_for_status()
        if reply.status == 200 and (reply.content_length or 0) > MOST_WITHOUT_RANGES:
            raise ValueError("the server sends only whole files, and this one is too large for that; download it")
        marks = {name: reply.headers.get(name) for name in ("ETag", "Last-Modified")}
        return await reply.read(), _whole_file(reply.headers.get("Content-Range", ""), marks)


def _whole_file(content_range: str, marks: Info) -> Info | None:
    size = content_range.rpartition("/")[2]
    return marks | {"size": int(size)} if size.isdigit() else None
