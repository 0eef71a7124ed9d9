from types import SimpleNamespace

import pytest
from botocore.exceptions import EndpointConnectionError

from runably_credentials_aws import AwsCredentials
from runably_llm import Endpoint, Provider
from runably_models import ConfigurationError, RunablyError

ENDPOINT = Endpoint(Provider("bedrock", region="us-east-1"), "m", "http://a.test")


@pytest.mark.parametrize(
    ("profile", "says"), [(None, "No AWS credentials were found"), ("nobody", "could not be found")]
)
async def test_credentials_that_are_missing(profile, says):
    with pytest.raises(ConfigurationError, match=says):
        await AwsCredentials(profile=profile).sign(ENDPOINT, "http://a.test", {}, b"")


async def test_a_service_that_is_out_of_reach_is_a_passing_fault():
    def get_credentials():
        raise EndpointConnectionError(endpoint_url="sts.test")

    credentials = AwsCredentials(session=SimpleNamespace(get_credentials=get_credentials))
    with pytest.raises(RunablyError, match=r"sts\.test") as raised:
        await credentials.sign(ENDPOINT, "http://a.test", {}, b"")
    assert not isinstance(raised.value, ConfigurationError)
