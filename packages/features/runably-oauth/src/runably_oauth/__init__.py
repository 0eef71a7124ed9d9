"""Stored keys and subscription sign-in for Runably."""

from runably_oauth._client import RefreshingLlmClient
from runably_oauth._credential import ApiKey, Credential, Secret, SignIn, Subscription
from runably_oauth._credentials import Credentials
from runably_oauth._endpoints import OAuthEndpoints
from runably_oauth._errors import SignInError
from runably_oauth._files import FileCredentialStore, KeyringCredentialStore
from runably_oauth._format import decode_credential, encode_credential
from runably_oauth._ids import RequestIds
from runably_oauth._login import save_api_key, sign_in, sign_out
from runably_oauth._refresher import OAuthRefresher
from runably_oauth._store import CredentialStore
from runably_oauth._ui import LoginUI

__all__ = [
    "ApiKey",
    "Credential",
    "CredentialStore",
    "Credentials",
    "FileCredentialStore",
    "KeyringCredentialStore",
    "LoginUI",
    "OAuthEndpoints",
    "OAuthRefresher",
    "RefreshingLlmClient",
    "RequestIds",
    "Secret",
    "SignIn",
    "SignInError",
    "Subscription",
    "decode_credential",
    "encode_credential",
    "save_api_key",
    "sign_in",
    "sign_out",
]
