"""Google Cloud credentials for Runably, from google-auth."""

from runably_credentials_gcp._credentials import GoogleCredentials

__all__ = ["GoogleCredentials"]
