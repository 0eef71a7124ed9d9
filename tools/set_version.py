"""Set the version that every wheel and client shares: in each manifest, each pin and the lock.

Run it from the repository's root: uv run tools/set_version.py 0.2.0
"""

import argparse
import re
import subprocess
import sys
from pathlib import Path

from packaging.version import Version

_OWN_VERSION = re.compile(r"""(?m)^(\[project\]\s*\n(?:(?!\[).*\n)*?version *= *["'])[^"']*""")
_PIN = re.compile(r"""(?i)(["']runably[-_][\w-]+ *(?:\[[^\]]*\])? *== *)[\w.!+-]+""")

# Where the clients state it. A Go module has no such place: a tag gives it its version.
_NPM = re.compile(r'("name": "runably",\s*"version": ")[^"]*')
_MAVEN = re.compile(r"(<artifactId>runably</artifactId>\s*<version>)[^<]*")
_CLIENTS = {
    "packages/clients/dotnet/src/*.csproj": re.compile(r"(<Version>)[^<]*"),
    "packages/clients/go/README.md": re.compile(r"(/runably@v)\S+"),
    "packages/clients/java/README.md": re.compile(r"(dev\.runably:runably:)[^`]+"),
    "packages/clients/java/pom.xml": _MAVEN,
    "packages/clients/node/package*.json": _NPM,
    "tests-integration/clients/java/pom.xml": _MAVEN,
}


def set_version(version: Version) -> None:
    wheels = list(Path().glob("packages/*/*/pyproject.toml"))
    if not wheels:
        sys.exit("There is no wheel under packages/. Run this from the repository's root.")
    semantic = _semantic(version)
    for pattern, place in _CLIENTS.items():
        for manifest in Path().glob(pattern):
            _rewrite(manifest, semantic, place)
    for manifest in [Path("pyproject.toml"), *wheels]:
        _rewrite(manifest, version, _OWN_VERSION, _PIN)
    for manifest in Path().glob("docs/examples/*/pyproject.toml"):
        _rewrite(manifest, version, _PIN)
    if subprocess.run(["uv", "lock", "--quiet"]).returncode:
        sys.exit("The version is set, but not in uv.lock. Mend the error above and run `uv lock`.")
    print(f"{len(wheels)} wheels are at {version}.")


def _semantic(version: Version) -> str:
    """The version as the clients' ecosystems write it: 1.0rc1 is 1.0.0-rc.1."""
    plain = f"{version.major}.{version.minor}.{version.micro}"
    semantic = "{}-{}.{}".format(plain, *version.pre) if version.pre else plain
    if Version(semantic) != version:
        sys.exit(f"The clients cannot have the version {version}. Use one like 0.2.0 or 1.0.0rc1.")
    return semantic


def _rewrite(manifest: Path, version: Version | str, *places: re.Pattern[str]) -> None:
    # Through bytes, so that line ends stay as they are.
    text = manifest.read_bytes().decode()
    for place in places:
        text = place.sub(rf"\g<1>{version}", text)
    manifest.write_bytes(text.encode())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("version", type=Version, help="such as 0.2.0 or 1.0.0rc1")
    set_version(parser.parse_args().version)


if __name__ == "__main__":
    main()
