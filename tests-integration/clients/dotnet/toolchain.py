"""Packs the NuGet package into a local feed, and builds three console programs against it."""

from pathlib import Path

from clients_support import build

NEEDS = ["dotnet"]
FENCE = "csharp"

_OFFLINE = {
    "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
    "DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE": "true",
    "DOTNET_SKIP_WORKLOAD_INTEGRITY_CHECK": "true",
    "DOTNET_GENERATE_ASPNET_CERTIFICATE": "false",
    "NuGetAudit": "false",
}
_RELEASE = ["--configuration", "Release", "--disable-build-servers"]

_NUGET_CONFIG = """\
<configuration>
  <packageSources><clear /><add key="local" value="feed" /></packageSources>
</configuration>
"""
_PROJECT = """\
<Project Sdk="Microsoft.NET.Sdk">
  <PropertyGroup>
    <OutputType>Exe</OutputType>
    <TargetFramework>net10.0</TargetFramework>
    <Nullable>enable</Nullable>
    <ImplicitUsings>enable</ImplicitUsings>
    <TreatWarningsAsErrors>true</TreatWarningsAsErrors>
    <UseAppHost>false</UseAppHost>
  </PropertyGroup>
  <ItemGroup><PackageReference Include="Runably" Version="*" /></ItemGroup>
</Project>
"""


def install(package, project, example):
    # The user's own cache could hold an earlier build of the same version.
    env = _OFFLINE | {"NUGET_PACKAGES": str(project / "packages")}
    build("dotnet", "pack", "src", *_RELEASE, "--output", project / "feed", cwd=package, env=env)

    sources = {
        "scenarios": Path(__file__).with_name("Scenarios.cs").read_text(encoding="utf-8"),
        "example": example,
        "tests": (package / "tests/ClientTests.cs").read_text(encoding="utf-8"),
    }
    for name, source in sources.items():
        (project / name).mkdir()
        (project / name / f"{name}.csproj").write_text(_PROJECT)
        (project / name / "Program.cs").write_text(source, encoding="utf-8")
    listed = "".join(f'<Project Path="{name}/{name}.csproj" />' for name in sources)
    (project / "all.slnx").write_text(f"<Solution>{listed}</Solution>")
    (project / "nuget.config").write_text(_NUGET_CONFIG)
    build("dotnet", "build", *_RELEASE, cwd=project, env=env)
    return {
        name: ["dotnet", project / name / f"bin/Release/net10.0/{name}.dll"] for name in sources
    }
