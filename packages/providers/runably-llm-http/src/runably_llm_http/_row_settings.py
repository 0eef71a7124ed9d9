"""The settings on a provider's row, which stand in for those that a run leaves out."""

from msgspec.structs import replace

from runably_llm import LlmRequest, Provider


def with_row_settings(request: LlmRequest, row: Provider) -> LlmRequest:
    if not row.extra and row.max_output_tokens is None and row.temperature is None:
        return request
    own = request.settings
    settings = replace(
        own,
        max_output_tokens=own.max_output_tokens or row.max_output_tokens,
        temperature=row.temperature if own.temperature is None else own.temperature,
        extra=row.extra | own.extra,
    )
    return replace(request, settings=settings)
