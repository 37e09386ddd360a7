"""The same files in each kind of container, written by others' libraries, and an S3 server on loopback."""

import contextlib
import http.server
import io
import logging
import os
import socket
import tarfile
import threading
import zipfile
import zlib
from collections import Counter

SECRET = "dummy-secret-9f3b"


def write_zip(path, files, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", compression, compresslevel=1) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return path


def write_tars(folder, files, count):
    """Shards that keep the order. Returns their brace range."""
    folder.mkdir(parents=True, exist_ok=True)
    names, size = list(files), len(files) // count
    for shard in range(count):
        with tarfile.open(folder / f"train-{shard:04}.tar", "w") as archive:
            for name in names[shard * size : (shard + 1) * size]:
                member = tarfile.TarInfo(name)
                member.size = len(files[name])
                archive.addfile(member, io.BytesIO(files[name]))
    return f"{folder}/train-{{0000..{count - 1:04}}}.tar"


class Server:
    """moto's S3, with a count of the bytes that it has sent of each key, and connections that break on demand."""

    def __init__(self):
        from moto.server import create_backend_app
        from werkzeug.serving import make_server

        os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self.sent, self.drops, self.is_down = Counter(), 0, False
        self._app = create_backend_app("s3")
        self._server = make_server("127.0.0.1", 0, self._answer, threaded=True)
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        self.options = {
            "key": "dummy-key",
            "secret": SECRET,
            "endpoint_url": f"http://127.0.0.1:{self._server.server_port}",
            "client_kwargs": {"region_name": "eu-west-1"},
            "config_kwargs": {"retries": {"total_max_attempts": 1}, "proxies": {}},
        }

    def upload(self, folder, bucket):
        import s3fs

        system = s3fs.S3FileSystem(**self.options, skip_instance_cache=True)
        with contextlib.suppress(FileExistsError):
            system.mkdir(bucket)
        for path in filter(lambda path: path.is_file(), folder.rglob("*")):
            system.pipe(f"{bucket}/{path.relative_to(folder).as_posix()}", path.read_bytes())
        return f"s3://{bucket}"

    def stop(self):
        self.is_down = True  # for connections that are kept alive
        self._server.shutdown()
        self._server.server_close()

    def _answer(self, environment, start):
        is_read = environment["REQUEST_METHOD"] == "GET"
        body = b"".join(self._app(environment, start))
        if self.is_down or (is_read and self.drops):
            self.drops -= not self.is_down
            yield body[: len(body) // 2]
            with contextlib.suppress(OSError):
                environment["werkzeug.socket"].shutdown(socket.SHUT_RDWR)
            return
        self.sent[environment["PATH_INFO"]] += len(body) * is_read
        yield body


def etag_of(data):
    return zlib.crc32(data)


class WebServer(http.server.ThreadingHTTPServer):
    """Serves `files` by range. `faults` are the statuses of the next replies; `requests` keeps what was asked."""

    def __init__(self, files, *, has_etags=True, has_ranges=True):
        super().__init__(("127.0.0.1", 0), _Reply)
        self.files, self.has_etags, self.faults, self.requests = files, has_etags, [], []
        self.has_ranges, self.sent = has_ranges, 0
        self.host = f"127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Reply(http.server.BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        server, name = self.server, self.path[1:]
        server.requests.append((self.command, name, self.headers.get("Authorization")))
        data = server.files.get(name, server.files.get(name.partition("?")[0]))
        if server.faults or data is None:
            self.send_error(server.faults.pop(0) if server.faults else 404)
            return
        headers = {"ETag": f'"{etag_of(data)}"'} if server.has_etags else {}
        if span := server.has_ranges and self.headers.get("Range"):
            first, last = map(int, span.removeprefix("bytes=").split("-"))
            if first >= len(data):
                self.send_error(416)
                return
            headers["Content-Range"] = f"bytes {first}-{last}/{len(data)}"
            data = data[first : last + 1]
        self.send_response(206 if span else 200)
        for header in (headers | {"Content-Length": str(len(data))}).items():
            self.send_header(*header)
        self.end_headers()
        if self.command == "GET":
            server.sent += len(data)
            self.wfile.write(data)

    do_HEAD = do_GET
