from types import SimpleNamespace

import pytest
from google.auth.exceptions import TransportError

from runably_credentials_gcp import GoogleCredentials
from runably_models import ConfigurationError, RunablyError


async def test_credentials_that_are_missing(monkeypatch, tmp_path):
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "missing.json"))
    with pytest.raises(ConfigurationError, match="gcloud auth application-default login"):
        await GoogleCredentials().defaults()


async def test_a_service_that_is_out_of_reach_is_a_passing_fault():
    def refresh(request):
        raise TransportError("No route.")

    credentials = GoogleCredentials(SimpleNamespace(project_id="p", valid=False, refresh=refresh))
    assert await credentials.defaults() == {"project": "p"}
    with pytest.raises(RunablyError, match="No route") as raised:
        await credentials.sign(None, "", {}, b"")
    assert not isinstance(raised.value, ConfigurationError)
