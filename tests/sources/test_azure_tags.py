"""An edit keeps a blob's index tags. The server here answers only what such an edit asks."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO
from urllib.parse import parse_qs, urlsplit

import pytest

from moorage.errors import Denied
from moorage.sources.objects.obstore import ObstoreBucket

TAGS = "<Tags><TagSet><Tag><Key>team</Key><Value>web site</Value></Tag></TagSet></Tags>"


class OneTaggedBlob(BaseHTTPRequestHandler):
    def answer(self, status, body=b""):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", '"1"')
        self.send_header("Last-Modified", self.date_time_string())
        self.send_header("x-ms-tag-count", "1")
        self.end_headers()
        self.wfile.write(body)

    def do_HEAD(self):
        self.answer(200)

    def do_GET(self):
        query = parse_qs(urlsplit(self.path).query)
        has_key = self.headers.get("Authorization", "").startswith("SharedKey dummy:")
        if query.get("comp") == ["tags"] and (has_key or "t" in query["sp"][0]):
            self.answer(200, TAGS.encode())
        else:
            self.answer(403)

    def do_PUT(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.server.written_tags.append(parse_qs(self.headers.get("x-ms-tags", "")))
        self.answer(201)

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), OneTaggedBlob) as server:
        server.written_tags = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def overwrite(server, login):
    options = {"account_name": "dummy", "endpoint": f"http://127.0.0.1:{server.server_port}/dummy", **login}
    ObstoreBucket("az://files", options, 60).put("page", BytesIO(b"two"), 3, "1")


@pytest.mark.parametrize("login", [{"account_key": "ZHVtbXk="}, {"sas_key": "sp=rwt&sig=dummy"}])
def test_the_tags_are_sent_with_the_new_content(server, login):
    overwrite(server, login)
    assert server.written_tags == [{"team": ["web site"]}]


def test_tags_that_cannot_be_read_stop_the_edit(server):
    with pytest.raises(Denied, match="has index tags that these credentials can't read"):
        overwrite(server, {"sas_key": "sp=rw&sig=dummy"})
    assert server.written_tags == []
