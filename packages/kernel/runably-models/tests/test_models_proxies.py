import pytest

from runably_models import proxy_for

PROXY = "http://proxy.test:3128"


@pytest.mark.parametrize(
    ("url", "no_proxy", "direct"),
    [
        ("https://a.test", "", False),
        ("https://a.test", "*", True),
        ("https://api.a.test.", "b.test, A.test", True),
        ("https://api.a.test", "b.test *.a.test", True),
        ("https://a.test", ".a.test", True),
        ("https://a.test", "https://a.test/", True),
        ("https://banana.test", "a.test", False),
        ("https://a.test", "a.test:443", True),
        ("https://a.test:8443", "a.test:443", False),
        ("http://10.1.2.3:8000", "10.0.0.0/8", True),
        ("http://11.1.2.3", "10.0.0.0/8,fd00::/8", False),
        ("http://[fd00::1]", "fd00::/8", True),
        ("http://[fd00::1]:81", "[fd00:0::1]:81", True),
        ("http://localhost:11434", "", True),
        ("http://[::1]", "", True),
    ],
)
def test_what_is_reached_directly(url, no_proxy, direct):
    found = proxy_for(url, {"ALL_PROXY": PROXY, "NO_PROXY": no_proxy})
    assert found == (None if direct else PROXY)


@pytest.mark.parametrize(
    ("environ", "proxy"),
    [
        ({"HTTPS_PROXY": "a:1"}, None),
        ({"HTTP_PROXY": " a:1 ", "ALL_PROXY": "b:1"}, "http://a:1"),
        ({"HTTP_PROXY": "a:1", "http_proxy": "socks5://b:1"}, "socks5://b:1"),
        ({"HTTP_PROXY": "a:1", "http_proxy": ""}, None),
        ({"HTTP_PROXY": "a:1", "REQUEST_METHOD": "GET"}, None),
    ],
)
def test_which_variable_names_the_proxy(environ, proxy):
    assert proxy_for("http://a.test", environ) == proxy


@pytest.mark.parametrize("proxy", ["http://localhost:8080", "http://[malformed"])
def test_a_proxy_that_may_be_on_this_machine_is_asked_for_a_local_server(proxy):
    assert proxy_for("http://127.0.0.1:1", {"HTTP_PROXY": proxy}) == proxy
