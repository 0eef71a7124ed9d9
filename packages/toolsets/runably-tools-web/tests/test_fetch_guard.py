"""Where a fetch may go. Nothing here touches a network: resolver and transport are both fakes."""

from functools import partial
from ipaddress import IPv6Address, ip_network

import httpx
import pytest
from fetch_support import PUBLIC, Web, redirect, reply
from hypothesis import given
from hypothesis import strategies as st

from runably_models import ConfigurationError, Preview, Url
from runably_tool import ToolContext
from runably_tools_web import FetchTool
from runably_tools_web._addresses import destination, is_public

CTX = ToolContext(context=None)
REFUSED = "is not on the public internet"
RANGES = """
    0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 168.63.129.16/32 169.254.0.0/16 172.16.0.0/12
    192.0.0.0/24 192.0.2.0/24 192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24
    203.0.113.0/24 224.0.0.0/4 240.0.0.0/4
    ::/128 ::1/128 ::/96 ::ffff:0:0:0/96 64:ff9b:1::/48 100::/64 2001::/32 2001:2::/48 2001:20::/28
    2001:db8::/32 2002::/16 3ffe::/16 3fff::/20 5f00::/16 fc00::/7 fe80::/10 fec0::/10 ff00::/8
"""


def spellings(address):
    if isinstance(address, IPv6Address):
        return [str(address), address.exploded.upper()]
    return [str(address), f"::ffff:{address}", str(IPv6Address(f"64:ff9b::{address}"))]


def url_of(address):
    return f"http://[{address}]/" if ":" in address else f"http://{address}/"


@pytest.mark.parametrize("network", RANGES.split())
async def test_both_ends_of_a_special_range_are_refused_in_every_form(network):
    network = ip_network(network)
    for address in spellings(network[0]) + spellings(network[-1]):
        web = Web(lookups=[[PUBLIC, address]])
        assert REFUSED in await web.failure(url_of(address))
        assert REFUSED in await web.failure("http://example.com/")
        assert not web.requests


@pytest.mark.parametrize(
    "address",
    [
        *("1.0.0.0", "9.255.255.255", "11.0.0.0", "100.63.255.255", "100.128.0.0", "172.32.0.0"),
        *("223.255.255.255", "2001:200::1", "2606:4700::1", "::ffff:1.1.1.1", "64:ff9b::101:101"),
    ],
)
async def test_a_public_address_is_fetched(address):
    web = Web(lookups=[[address]])
    assert (await web.ok(url_of(address))).text == (await web.ok()).text == "Hello."
    assert web.names == ["example.com"]


@given(st.ip_addresses())
def test_nothing_is_public_that_python_knows_to_be_special(address):
    address = destination(address)
    if address.is_multicast or address.is_reserved or not address.is_global:
        assert not is_public(address)


@pytest.mark.parametrize(
    "url",
    [
        *(f"http://{host}/" for host in ("2130706433", "0x7f000001", "0x7F.1", "127.1", "0", "0x")),
        *(f"http://{host}/" for host in ("0177.0.0.1", "127.0.0.1.", "①②⑦.0.0.1")),
        *(f"http://{host}/" for host in ("%31%32%37.0.0.1", "[fe80::1%25eth0]", "[::1", "a b", "")),
        *(f"http://{host}/" for host in ("a..b", "a" * 64, "a\r\nX: y", "\ud800", "a\\.b")),
        *(f"http://example.com:{port}/" for port in ("0", "65536", "-1", "x")),
        *("http://user:secret@example.com/", "http://example.com\\@127.0.0.1/"),
        *("file:///etc/hosts", "ftp://example.com/", "data:,a", "example.com", "//example.com", ""),
        "http://example.com/\ud800",
        pytest.param("http://example.com/" + "a" * 9000, id="long"),
    ],
    ids=ascii,
)
async def test_an_odd_url_is_refused_before_any_lookup_or_question(url):
    web = Web(lookups=[["127.0.0.1"]])
    assert (await web.failure(url)).startswith("Cannot fetch")
    assert await web.tool.permission_resource({"url": url}, CTX) is None
    assert await web.tool.preview({"url": url}, CTX) is None
    assert not web.names + web.requests


async def test_an_address_with_other_dots_is_judged_as_that_address():
    web = Web()
    assert f"10.0.0.1 {REFUSED}" in await web.failure("http://10。0。0。1/")
    assert not web.names + web.requests


async def test_the_url_that_is_approved_is_the_one_that_is_sent():
    web, url = Web(), " HTTPS://Bücher.example:8443/a b/../é?q=1#top\n"
    sent = "https://xn--bcher-kva.example:8443/%C3%A9?q=1"
    assert await web.tool.permission_resource({"url": url}, CTX) == Url(sent)
    assert (await web.tool.preview({"url": url}, CTX)).text == f"GET {sent}"
    assert not web.names
    await web.ok(url)
    [request] = web.requests
    assert web.names == [request.extensions["sni_hostname"]] == ["xn--bcher-kva.example"]
    assert request.url == f"https://{PUBLIC}:8443/%C3%A9?q=1"
    assert request.headers["Host"] == "xn--bcher-kva.example:8443"


async def test_a_name_that_turns_private_is_refused_at_the_redirect():
    web = Web(redirect("/next"), lookups=[[PUBLIC], ["10.0.0.1"]])
    text = await web.failure()
    assert REFUSED in text
    assert "10.0.0.1" not in text
    assert [request.url.host for request in web.requests] == [PUBLIC]


async def test_each_address_is_tried_once_and_in_order():
    lookups = [["2606:4700::1", "1.1.1.1", "1.1.1.1", PUBLIC]]
    web = Web(httpx.ConnectTimeout(""), httpx.ConnectError("no"), reply("Third."), lookups=lookups)
    assert (await web.ok()).text == "Third."
    assert [request.url.host for request in web.requests] == ["2606:4700::1", "1.1.1.1", PUBLIC]
    assert "failed (ConnectTimeout)" in await Web(httpx.ConnectTimeout("")).failure()
    assert "No address was found for example.com" in await Web(lookups=[[]]).failure()


@pytest.mark.parametrize(
    ("allowed", "host", "admitted"),
    [
        (["10.0.0.0/8"], "wiki.corp", True),
        (["10.1.2.3"], "10.1.2.3", True),
        (["10.1.2.3"], "[::ffff:10.1.2.3]", True),
        (["[::1]"], "[::1]", True),
        ([" Wiki.Corp. "], "WIKI.corp", True),
        ("wiki.corp", "wiki.corp.", True),
        (["wiki.corp"], "a.wiki.corp", False),
        (["wiki.corp"], "10.1.2.3", False),
        (["10.1.2.4", "::/0"], "wiki.corp", False),
    ],
)
async def test_the_host_allows_names_addresses_and_networks(allowed, host, admitted):
    web = Web(lookups=[["10.1.2.3"]], allow_private=allowed)
    await (web.ok if admitted else web.failure)(f"http://{host}/")
    assert bool(web.requests) == admitted


@pytest.mark.parametrize("entry", ["localhost:80", "http://a", "*.corp", "10.0.0.1/8", "127.1", ""])
def test_an_unclear_allowance_is_refused(entry):
    with pytest.raises(ConfigurationError, match="`allow_private` cannot take"):
        FetchTool(allow_private=[entry])


async def test_redirects_within_a_site_are_followed_with_no_cookie():
    web = Web(redirect("https://EXAMPLE.com:443/a/b", Set_Cookie="id=1"), redirect("c"), reply("C"))
    result = await web.ok("http://example.com:80/")
    assert (result.text, result.data.value["url"]) == ("C", "https://example.com/a/c")
    assert not any("Cookie" in request.headers for request in web.requests)


@pytest.mark.parametrize(
    "target",
    [
        "https://www.example.com/",
        "https://example.com:8443/",
        "http://example.com/",
        "https://10.0.0.1/",
    ],
)
async def test_a_redirect_to_another_site_is_only_reported(target):
    web = Web(redirect(target))
    result = await web.ok()
    assert f"was not contacted: {target}\n" in result.text
    assert result.data.value == {"url": target}
    assert len(web.requests) == len(web.names) == 1


@pytest.mark.parametrize("target", ["file:///etc/hosts", "https://a:b@example.com/", "//[", "//1"])
async def test_a_redirect_to_an_odd_url_is_refused(target):
    assert "redirects to a URL that cannot be followed" in await Web(redirect(target)).failure()


async def test_redirects_end():
    web = Web(redirect("/again"))
    assert "more than 10 times" in await web.failure()
    assert len(web.requests) == 11


@pytest.mark.parametrize("host", ["localhost", "app.localhost", "127.0.0.1", "[::1]"])
async def test_a_person_can_let_a_coding_agent_reach_their_dev_server(tmp_path, host):
    async def reply_with(text, question):
        return text

    web, url = Web(lookups=[["127.0.0.1"]]), f"http://{host}:3000/"
    approved = Preview(f"GET {url}")
    for context in ({"approved": approved}, {"root": tmp_path, "ask": partial(reply_with, "no")}):
        outcome = await web.tool.invoke({"url": url}, ToolContext(context=None, **context))
        assert ("not contacted" in outcome.text, web.requests) == (True, [])
    await web.ok(url, root=tmp_path, approved=approved)
    await web.ok(url, root=tmp_path, ask=partial(reply_with, "Yes"))


@pytest.mark.parametrize(
    ("host", "address"), [("example.com", "127.0.0.1"), ("localhost", "10.0.0.1")]
)
async def test_an_approval_opens_no_name_that_leads_elsewhere_than_it_seems(
    tmp_path, host, address
):
    web, ctx = (
        Web(lookups=[[address]]),
        ToolContext(context=None, root=tmp_path, approved=Preview("")),
    )
    assert "not contacted" in (await web.tool.invoke({"url": f"http://{host}/"}, ctx)).text
    assert web.requests == []
