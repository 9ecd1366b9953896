"""An HTTP server on the loopback interface, which counts what it sends and can misbehave."""

import contextlib
import http.server
import re
import threading
import urllib.parse
import zlib


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.paths.append(self.path)
        server.credentials.append(self.headers["Authorization"])
        answer = server.answer(self.path, len(server.paths))
        if isinstance(answer, int):
            return self.send_error(answer)
        if answer:
            self.send_response(302)
            self.send_header("Location", answer)
            return self.end_headers()
        file = server.folder / urllib.parse.unquote(urllib.parse.urlsplit(self.path).path[1:])
        is_failing = len(server.paths) > server.good_requests
        if is_failing and server.failure != "cut":
            return self.send_error(server.failure)
        if not file.is_file():
            return self.send_error(404)
        size = file.stat().st_size
        asked = server.ranges and re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers["Range"] or "")
        start, stop = (int(asked[1]), min(int(asked[2]) + 1, size)) if asked else (0, size)
        self.send_response(206 if asked else 200)
        if asked:
            self.send_header("Content-Range", f"bytes {start}-{stop - 1}/{size}")
        if server.mark:
            self.send_header(server.mark, f'"{zlib.crc32(file.read_bytes())}"')
        if server.lengths:
            self.send_header("Content-Length", str(stop - start))
        self.end_headers()
        if self.command == "GET":
            with file.open("rb") as stream, contextlib.suppress(ConnectionError):
                stream.seek(start)
                body = stream.read((stop - start) // 2 if is_failing else stop - start)
                server.sent += len(body)
                self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serving(folder, ranges=True, lengths=True, good_requests=10**9, failure=500):
    """After `good_requests`, it answers with the status `failure`, or with a body that is "cut".

    A test may set `answer`, which takes a path and the number of the request, and gives a status
    or a place to redirect to. `mark` names a header that changes with the file.
    """
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.folder, server.ranges, server.lengths = folder, ranges, lengths
        server.good_requests, server.failure = good_requests, failure
        server.paths, server.credentials, server.sent = [], [], 0
        server.answer, server.mark = lambda path, number: None, None
        server.url = f"http://127.0.0.1:{server.server_port}"
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()
