import time
from types import SimpleNamespace

import pytest
from azure.core.credentials import AccessToken

from runably_credentials_azure import AzureCredentials


@pytest.mark.parametrize(("lifetime", "fetches"), [(3600, 1), (60, 2)])
async def test_a_token_is_kept_until_it_is_about_to_expire(lifetime, fetches):
    def get_token(scope):
        scopes.append(scope)
        return AccessToken(f"t{len(scopes)}", int(time.time()) + lifetime)

    scopes, credentials = [], AzureCredentials(SimpleNamespace(get_token=get_token))
    await credentials.sign(None, "", {}, b"")
    assert await credentials.sign(None, "", {}, b"") == {"authorization": f"Bearer t{fetches}"}
    assert scopes == ["https://cognitiveservices.azure.com/.default"] * fetches
    assert await credentials.defaults() == {}
