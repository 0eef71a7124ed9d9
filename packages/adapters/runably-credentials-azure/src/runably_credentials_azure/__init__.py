"""Microsoft Entra credentials for Runably, from azure-identity."""

from runably_credentials_azure._credentials import AzureCredentials

__all__ = ["AzureCredentials"]
