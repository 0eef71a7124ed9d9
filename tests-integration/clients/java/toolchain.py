"""Builds the jar with Maven, and a Maven project that depends on it."""

import os
import shutil
from pathlib import Path

from clients_support import build

NEEDS = ["java", "javac", "mvn"]
FENCE = "java"

_HERE = Path(__file__).parent
_MAVEN = ["mvn", "--batch-mode", "--quiet"]
# Maven and these programs end long before the optimising compiler would pay for itself.
_QUICK = "-XX:TieredStopAtLevel=1"

# One build of both gives the project the jar, and leaves the user's own repository without it.
_BOTH = """\
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>example</groupId>
  <artifactId>both</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <modules><module>{}</module><module>{}</module></modules>
</project>
"""


def install(package, project, example):
    sources = project / "src/main/java"
    sources.mkdir(parents=True)
    (sources / "Example.java").write_text(example, encoding="utf-8")
    shutil.copy(_HERE / "Scenarios.java", sources)
    shutil.copy(_HERE / "pom.xml", project)
    (project.parent / "pom.xml").write_text(_BOTH.format(package.name, project.name))
    build(*_MAVEN, "package", "-DskipTests", cwd=project.parent, env={"MAVEN_OPTS": _QUICK})

    jars = os.pathsep.join(map(str, project.glob("target/**/*.jar")))
    java = ["java", _QUICK, "-cp", jars]
    return {
        "scenarios": [*java, "Scenarios"],
        "example": [*java, "Example"],
        "tests": [*_MAVEN, "--file", package, f"-DargLine={_QUICK}", "surefire:test"],
    }
