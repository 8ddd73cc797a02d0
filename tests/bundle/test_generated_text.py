"""What users type into a product file reaches the generated files as legal text."""

import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import yaml

import libs
import packager
from helpers import need, output_of


def product_file(maven, platform="linux-cpu"):
    libs.build("linux", "in/libt.so", ["t"])
    Path("packager.toml").write_text(
        f'name = "t"\nversion = "1.0.0"\nlicense = "MIT"\nmain = ["libt.so"]\nmaven = {{ {maven} }}\n'
        f'[platforms.{platform}]\npath = "in"\n',
        "utf-8",
    )
    return "packager.toml"


def test_a_group_with_a_reserved_word_gives_a_legal_module_name():
    assert packager.make_bundles(recipe=product_file('group = "com.acme.native"'), jar=True, static=True).ok
    (jar,) = Path("dist").rglob("*-1.0.0.jar")
    assert "com.acme.native_.t" in output_of(need("java"), "--module-path", jar, "--list-modules")


def test_a_control_character_leaves_the_pom_well_formed():
    recipe = product_file(r'group = "a", description = "C:\build \u0001"')
    assert packager.make_bundles(recipe=recipe, jar=True, static=True).ok
    (pom,) = Path("dist").rglob("*.pom")
    assert ElementTree.parse(pom).findtext("{*}description") == r"C:\build \u0001"


def test_an_ascii_locale():
    def bundle():
        environment = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
        command = [sys.executable, "-m", "packager", "bundle", "--static", "--jar", "--recipe", recipe]
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)

    recipe = Path(product_file('group = "a", description = "Café"'))
    assert bundle().returncode == 0
    assert ElementTree.parse(next(Path("dist").rglob("*.pom"))).findtext("{*}description") == "Café"
    recipe.write_text(recipe.read_text("utf-8").replace('"in"', '"café"'), "utf-8")
    done = bundle()
    assert (done.returncode != 0, "Traceback" in done.stderr, "LC_ALL=C.UTF-8" in done.stderr) == (True, False, True)


def test_every_platform_has_a_runner_in_the_workflow():
    workflow = yaml.safe_load(packager.generate_workflow(recipe=product_file("", "win-aarch64-cpu")))
    assert workflow["jobs"]["release"]["strategy"]["matrix"]["include"][0]["runner"] == "windows-11-arm"
