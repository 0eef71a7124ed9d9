# shellcheck shell=bash
# Sourced after lib.sh. The .NET SDK, set to reach no network and to leave no process behind.

from_conda_forge dotnet=10.0
# The package keeps its program outside the bin folder that is now first on PATH.
export DOTNET_ROOT=${PATH%%/bin:*}/lib/dotnet
PATH=$DOTNET_ROOT:$PATH

export DOTNET_CLI_TELEMETRY_OPTOUT=1 DOTNET_NOLOGO=1
export DOTNET_GENERATE_ASPNET_CERTIFICATE=false DOTNET_ADD_GLOBAL_TOOLS_TO_PATH=false
export DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE=true DOTNET_SKIP_WORKLOAD_INTEGRITY_CHECK=true
export DOTNET_CLI_USE_MSBUILD_SERVER=0 MSBUILDDISABLENODEREUSE=1
# MSBuild reads its properties from the environment too.
export UseSharedCompilation=false NuGetAudit=false
# Otherwise the machine needs ICU.
export DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1
