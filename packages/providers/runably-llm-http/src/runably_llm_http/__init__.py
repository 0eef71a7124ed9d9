"""The HTTP transport that Runably's providers share, and what their dialects have in common."""

from runably_llm_http._attachments import MAX_ATTACHMENT_BYTES, data_url, sendable
from runably_llm_http._charges import noted
from runably_llm_http._client import SILENCE_TIMEOUT, DialectClient, HttpLlmClient
from runably_llm_http._dialect import Dialect, Framing, ReplyDecoder, WireRequest
from runably_llm_http._errors import MAX_ERROR_BYTES, ProviderError, classify
from runably_llm_http._finish import finish_fault, finish_reason
from runably_llm_http._json import (
    EventDecoder,
    SplitText,
    encode_json,
    json_body,
    object_in,
    objects_in,
    whole_text,
)
from runably_llm_http._names import nine_character_id, safe_call_id, safe_tool_name, tool_names
from runably_llm_http._provider_tools import lines, sources_in
from runably_llm_http._refusals import REPEATED_ROLES, SYSTEM_ROLE
from runably_llm_http._retry import MAX_RETRY_DELAY
from runably_llm_http._sse import MAX_EVENT_BYTES
from runably_llm_http._turns import Turns

__all__ = [
    "MAX_ATTACHMENT_BYTES",
    "MAX_ERROR_BYTES",
    "MAX_EVENT_BYTES",
    "MAX_RETRY_DELAY",
    "REPEATED_ROLES",
    "SILENCE_TIMEOUT",
    "SYSTEM_ROLE",
    "Dialect",
    "DialectClient",
    "EventDecoder",
    "Framing",
    "HttpLlmClient",
    "ProviderError",
    "ReplyDecoder",
    "SplitText",
    "Turns",
    "WireRequest",
    "classify",
    "data_url",
    "encode_json",
    "finish_fault",
    "finish_reason",
    "json_body",
    "lines",
    "nine_character_id",
    "noted",
    "object_in",
    "objects_in",
    "safe_call_id",
    "safe_tool_name",
    "sendable",
    "sources_in",
    "tool_names",
    "whole_text",
]
