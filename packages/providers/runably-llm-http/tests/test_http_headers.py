import pytest
from http_support import GOOD, client_for, response, serve, turn

from runably_models import ConfigurationError


async def test_an_endpoints_headers_replace_their_namesakes_in_any_letter_case():
    headers = {"Authorization": "Basic abc\n", "User-Agent": "mine", "x-team": "search"}
    async with serve(GOOD) as server:
        await turn(client_for(server.url, headers=headers))
    sent = server.requests[0].headers
    assert [sent[name.lower()] for name in headers] == ["Basic abc", "mine", "search"]


@pytest.mark.parametrize(
    "headers", [{"a": "secret\r\nb: c"}, {"a": "secret é"}, {"a: secret": ""}, {"": "secret"}]
)
def test_a_header_that_cannot_be_sent_is_refused_and_not_quoted(headers):
    with pytest.raises(ConfigurationError, match="Header 2 for acme") as refusal:
        client_for("http://127.0.0.1/v1", headers={"fine": "yes", **headers})
    assert "secret" not in str(refusal.value)


async def test_a_credential_in_a_header_reaches_no_error():
    headers = {"Authorization": "Bearer 0123456789", "X-Api-Key": "abcdefgh", "x-team": "search"}
    async with serve(response(400, {"error": "Bearer 0123456789 abcdefgh search"})) as server:
        [failed] = await turn(client_for(server.url, headers=headers))
    assert failed.error.message.endswith(": Bearer [key] [key] search")
