"""Which `Host` and `Origin` headers the server takes."""

import pytest
from starlette.datastructures import Headers

from nmt.serving.access import Access, host_pattern, origin_pattern
from nmt.support.errors import UsageError

OWN = ["localhost", "LOCALHOST:5000", "localhost.:80", "127.0.0.1:8080", "127.0.0.2", "[::1]:5000", "0.0.0.0:5000"]
OWN += ["app.localhost", "a.b.localhost.:5000"]
PRIVATE = ["nmt_api:5000", "192.168.1.20:5000", "[fd00::2]", "host.docker.internal", "nmt.default.svc.cluster.local"]
FOREIGN = ["example.com", "localhost.example.com", "127.0.0.1.example.com", "a.local.example.com:80", "example.com."]
FOREIGN += ["app.localhost.example.org", "app.notlocalhost.org"]
MALFORMED = ["", "localhost@example.com", "localhost:80@example.com", "example.com#localhost", "[::1", "localhost/"]


@pytest.mark.parametrize(
    ("access", "allowed"),
    [
        (Access(), OWN),
        (Access("key"), OWN),
        (Access(is_on_network=True), OWN + PRIVATE),
        (Access("key", is_on_network=True), OWN + PRIVATE + FOREIGN + MALFORMED),
        (Access(hosts=["*"]), OWN + PRIVATE + FOREIGN + MALFORMED),
        (Access(hosts=["*.example.com"]), OWN + FOREIGN[1:4]),
        (Access(hosts=["example.com"]), [*OWN, "example.com", "example.com."]),
    ],
)
def test_hosts(access, allowed):
    assert list(filter(access.allows_host, OWN + PRIVATE + FOREIGN + MALFORMED)) == allowed


def test_origins():
    def allows(origin, allowed=(), **headers):
        access = Access(origins=list(map(origin_pattern, allowed)))
        return access.allows_origin(Headers({"host": "localhost:5000", "origin": origin} | headers))

    assert allows("http://localhost:5000") and allows("https://localhost:5000")
    for foreign in ("http://localhost:3000", "http://localhost:5000.example.com", "null", "", "moz-extension://a1"):
        assert not allows(foreign) and not allows(foreign, ["https://example.org"]) and allows(foreign, ["*"])
    assert allows("moz-extension://a1", ["moz-extension://*"]) and allows("null", ["null"])
    assert allows("http://localhost:3000", ["http://localhost:*"])
    assert not allows("https://example.org.example.com", ["https://example.org"])
    assert not allows("https://notexample.org", ["https://*.example.org"])
    assert allows("https://proxy.example.org", **{"sec-fetch-site": "same-origin"})
    assert not allows("https://other.example.org", **{"sec-fetch-site": "same-site"})


def test_the_options_take_what_an_address_bar_shows():
    for given in ("Example.org", "example.org:8443", "https://example.org/translate/"):
        assert host_pattern(given) == "example.org"
    assert host_pattern("fd00::2") == host_pattern("[fd00::2]:80") == "fd00::2"
    assert host_pattern("bücher.example") == "xn--bcher-kva.example"
    for given in ("https://Example.org/", "HTTPS://example.org:443", "https://example.org/page?a=1"):
        assert origin_pattern(given) == "https://example.org"
    assert origin_pattern("http://[::1]:8080") == "http://[::1]:8080"
    for given in ("", "example.org", "localhost:3000", "http://[", "https://a.org,https://b.org", "https://a..org"):
        with pytest.raises(UsageError):
            origin_pattern(given)
