"""The addresses of the three clouds, which go by region, project and model."""

import re
from collections.abc import Mapping
from urllib.parse import quote

from msgspec.structs import replace

from runably_llm import CloudCredentials, Provider
from runably_models import ConfigurationError, lazy_regex
from runably_routing._environment import first_set

_REGION = lazy_regex(r"[a-z0-9]+(-[a-z0-9]+)*")
_ARN = lazy_regex(r"arn:[^:]+:bedrock:([^:]+):")
_VERSION = lazy_regex(r"/v\d+(beta\d*)?$")


async def placed(
    row: Provider,
    name: str,
    base_url: str | None,
    environ: Mapping[str, str],
    credentials: CloudCredentials | None,
) -> tuple[Provider, str | None]:
    """The row with its region, project and dialect settled for that model, and its address."""
    match row.cloud:
        case "aws":
            return await _bedrock(row, name, base_url, environ, credentials)
        case "gcp":
            return await _vertex(row, name, base_url, environ, credentials)
        case "azure" if base_url:
            return row, _azure_url(base_url)
        case _:
            return row, base_url


def model_of(row: Provider, name: str) -> str:
    """The model that a name stands for. Most ARNs end with it."""
    return row.deployments.get(name) or (name.rpartition("/")[2] if _ARN.match(name) else name)


def vertex_region(row: Provider, model: str, environ: Mapping[str, str]) -> str:
    variables = ("GOOGLE_CLOUD_LOCATION", "CLOUD_ML_REGION")
    found = row.region or first_set(environ, reversed(variables) if is_claude(model) else variables)
    return found or "global"


def is_claude(model: str) -> bool:
    return model.lower().startswith("claude")


async def _bedrock(
    row: Provider,
    name: str,
    base_url: str | None,
    environ: Mapping[str, str],
    credentials: CloudCredentials | None,
) -> tuple[Provider, str]:
    if base_url and not credentials:
        return row, base_url
    region = arn[1] if (arn := _ARN.match(name)) else row.region
    region = region or first_set(environ, ("AWS_REGION", "AWS_DEFAULT_REGION"))
    if not region and credentials:
        region = (await credentials.defaults()).get("region")
    if not region:
        raise ConfigurationError(f"{row.id} needs a region. Set AWS_REGION, as in 'us-east-1'.")
    region = _checked(region, row)
    domain = "amazonaws.com.cn" if region.startswith("cn-") else "amazonaws.com"
    return replace(row, region=region), base_url or f"https://bedrock-runtime.{region}.{domain}"


async def _vertex(
    row: Provider,
    name: str,
    base_url: str | None,
    environ: Mapping[str, str],
    credentials: CloudCredentials | None,
) -> tuple[Provider, str]:
    model = model_of(row, name)
    claude, region = is_claude(model), _checked(vertex_region(row, model, environ), row)
    base, mark, query = (base_url or _vertex_host(region)).strip().partition("?")
    base = base.rstrip("/").partition("/publishers/")[0]
    if "/projects/" not in base:
        variables = ("GOOGLE_CLOUD_PROJECT", "ANTHROPIC_VERTEX_PROJECT_ID")
        project = row.project or first_set(environ, reversed(variables) if claude else variables)
        if not project and credentials:
            project = (await credentials.defaults()).get("project")
        if not project:
            raise ConfigurationError(f"{row.id} needs a project. Set GOOGLE_CLOUD_PROJECT.")
        if not _VERSION.search(base):
            base += "/v1" if claude else "/v1beta1"
        base += f"/projects/{quote(project, safe=':')}/locations/{region}"
    if claude:
        row = replace(row, dialect="anthropic-messages")
    return row, f"{base}/publishers/{'anthropic' if claude else 'google'}{mark}{query}"


def _vertex_host(region: str) -> str:
    if region in ("eu", "us"):
        return f"https://aiplatform.{region}.rep.googleapis.com"
    return f"https://{'' if region == 'global' else f'{region}-'}aiplatform.googleapis.com"


def _azure_url(given: str) -> str:
    """The portal shows a resource's or a project's bare address. Any other is left alone."""
    base, mark, query = given.strip().partition("?")
    base = base.rstrip("/")
    if re.fullmatch(r"[^/]+//[^/]+(/api/projects/[^/]+)?(/openai)?", base):
        return f"{base.removesuffix('/openai')}/openai/v1{mark}{query}"
    return given


def _checked(region: str, row: Provider) -> str:
    """It becomes a part of the host's name."""
    if not _REGION.fullmatch(region := region.strip().lower()):
        raise ConfigurationError(
            f"The region for {row.id} is malformed. Write it as in 'us-east-1' or 'europe-west4'."
        )
    return region
