"""`runably logout`: remove what `login` stored."""

from argparse import Namespace

from runably_cli._mcp_sign_in import PREFIX, sign_in_or_out
from runably_cli._providers import key_variable, provider_named
from runably_cli._runtime import credentials_path
from runably_cli._status import Status
from runably_cli._streams import Streams
from runably_sdk import FileCredentialStore, runably_home, sign_out


async def main(arguments: Namespace, streams: Streams) -> Status:
    if arguments.provider.startswith(PREFIX):
        streams.out.write(await sign_in_or_out(arguments.provider, arguments.mcp_config, None))
        return Status.COMPLETED
    provider = provider_named(arguments.provider)
    if await sign_out(provider.id, FileCredentialStore(credentials_path(runably_home()))):
        streams.out.write(
            f"Removed the credential for {provider.id} from this machine. "
            "To end it everywhere, revoke it in the vendor's settings.\n"
        )
    else:
        streams.out.write(f"Nothing is stored for {provider.id}.\n")
    if variable := key_variable(provider):
        streams.err.write(f"{variable} is set, and runs use that until you unset it.\n")
    return Status.COMPLETED
