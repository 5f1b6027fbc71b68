"""An S3 server that knows nothing of ACLs can still be edited, however it answers a request for one."""

from http.server import BaseHTTPRequestHandler

import pytest

from moorage import Mount
from tests.support.web import serving


@pytest.mark.parametrize("status_for_queries", [200, 404, 501])
def test_an_edit_needs_no_acl_from_the_server(harness, call, status_for_queries):
    versions = [b"old text"]

    class OneObject(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            key, _, query = self.path.partition("?")
            self.reply(404 if key != "/bucket/a.txt" else status_for_queries if query else 200, versions[-1])

        do_HEAD = do_GET

        def do_PUT(self):
            versions.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.reply(200, b"")

        def reply(self, status, body):
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            if status == 200:
                self.send_header("ETag", f'"{len(versions)}"')
            self.send_header("Last-Modified", "Fri, 01 Jan 2027 00:00:00 GMT")
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else body)

        def log_message(self, *_):
            pass

    with serving(OneObject) as server:
        login = {"access_key_id": "dummy", "secret_access_key": "dummy", "region": "us-east-1"}
        options = {"endpoint": f"http://127.0.0.1:{server.server_port}", **login}
        harness.add_mount(Mount("b", "s3://bucket", writeable=True, options=options))
        call("edit", path="@b/a.txt", old_string="old", new_string="new")
    assert versions == [b"old text", b"new text"]
