"""AWS credentials for Runably, from botocore."""

from runably_credentials_aws._credentials import AwsCredentials

__all__ = ["AwsCredentials"]
