"""What it takes to build the projects in examples/ as a user would."""

import os
import sys
from pathlib import Path

from jvms import QUICK_START
from packager.files import cache

EXAMPLES = Path(__file__).parents[1] / "examples"


def shell_environment():
    """It has `packager` on its path, and keeps Maven's downloads in the tests' cache."""
    return os.environ | {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "MAVEN_OPTS": " ".join([f"-Dmaven.repo.local={cache.root() / 'maven'}", *QUICK_START]),
    }
