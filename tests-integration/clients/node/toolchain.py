"""Packs the npm package, and installs the archive in a TypeScript project."""

import json
import shutil
from pathlib import Path

from clients_support import build

NEEDS = ["node", "npm"]
FENCE = "js"

_QUIET = ["--no-audit", "--no-fund", "--ignore-scripts", "--prefer-offline"]


def install(package, project, example):
    build("npm", "ci", *_QUIET, cwd=package)
    build("npm", "pack", "--pack-destination", project, cwd=package)
    (project / "package.json").write_text(json.dumps({"type": "module"}))
    build("npm", "install", *_QUIET, *project.glob("*.tgz"), cwd=project)

    (project / "example.js").write_text(example, encoding="utf-8")
    shutil.copy(Path(__file__).with_name("scenarios.ts"), project)
    tools = package / "node_modules"
    options = ["--strict", "--target", "es2022", "--module", "nodenext"]
    types = ["--typeRoots", tools / "@types", "--types", "node"]
    build(tools / ".bin/tsc", *options, *types, "scenarios.ts", cwd=project)
    return {
        "scenarios": [
            "node",
            "--experimental-websocket",
            "--no-warnings",
            project / "scenarios.js",
        ],
        "example": ["node", project / "example.js"],
        "tests": ["node", shutil.copy(package / "test/client.test.js", project)],
    }
