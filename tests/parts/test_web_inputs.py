"""Inputs on a web server that promises little about their versions."""

import http.server
import re
import threading

import pytest


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        data = self.server.data
        first, last = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers["Range"] or "bytes=0-").groups()
        body = data[int(first) : int(last or len(data)) + 1]
        self.send_response_only(206)
        self.send_header("Content-Range", f"bytes {first}-{int(first) + len(body) - 1}/{len(data)}")
        self.send_header("Content-Length", len(body))
        self.send_header("ETag", 'W/"1"')
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def site():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_an_edit_under_a_weak_etag_is_noticed(cli, site, ids_file, tmp_path):
    path, *options = ids_file("a.jsonl", 3000, length=200)
    site.data = path.read_bytes()

    def build_part(index):
        url, out = f"http://127.0.0.1:{site.server_port}/a.jsonl", tmp_path / f"parts/{index}"
        return cli("build", url, *options, f"--part={index}/2", "--overwrite", "--out", out).stdout

    build_part(0)
    assert "up to date" in build_part(0)
    site.data = site.data.replace(b"[500,", b"[999,")
    build_part(1)
    merge = ["merge", tmp_path / "parts", "--out", tmp_path / "web"]
    assert "read another" in cli(*merge, ok=False).stderr
    assert "up to date" not in build_part(0)
    cli(*merge)
