import pytest

from tests.helpers import call, command, serving
from textclf.config import ServeConfig
from textclf.serving.hosts import HostCheck

QUERY = {"texts": ["My invoice is wrong"]}


def test_foreign_hosts_and_origins_are_refused(shipped):
    with serving(shipped.export, "serve.allowed_hosts=[Tags.example.org,*.corp.example]") as url:
        own = url.removeprefix("http://").rstrip("/")
        for headers, status in [
            ({}, 200),
            ({"Host": "localhost:1"}, 200),
            ({"Origin": f"http://{own}"}, 200),
            ({"Host": "tags.example.org:443", "Origin": "https://a.corp.example"}, 200),
            ({"Host": "evil.example"}, 403),
            ({"Host": "evil.example", "Origin": "http://evil.example"}, 403),
            ({"Host": "localhost.evil.example"}, 403),
            ({"Origin": "https://evil.example"}, 403),
            ({"Origin": "http://127.0.0.1:1"}, 403),
            ({"Origin": "null"}, 403),
        ]:
            assert call(url + "predict", QUERY, headers)[0] == status, headers
        assert "serve.allowed_hosts" in call(url, None, {"Host": "evil.example"})[1]["detail"]


@pytest.mark.parametrize(("host", "is_ours"), [("127.0.0.1", False), ("0.0.0.0", True)])
def test_any_address_is_a_host_only_beyond_loopback(host, is_ours):
    assert HostCheck(None, ServeConfig(host=host))._is_ours("192.0.2.7") == is_ours


def test_beyond_loopback_it_does_not_start_without_a_token(shipped):
    keys = f"run={shipped.export}", "serve.host=0.0.0.0", "serve.port=0"
    said = command("serve", *keys, ok=False).stderr
    assert "TEXTCLF_TOKEN" in said and "serve.open=true" in said
