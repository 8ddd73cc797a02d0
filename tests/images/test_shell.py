"""What a script is read to start is what a real shell starts, or else it is unclear."""

import json
import subprocess
import sys
import time
from pathlib import Path

import pytest

from helpers import need
from packager.files import disk
from packager.files.folders import RootFolder
from packager.images.shell import Process, Shell, UnknownValueError
from packager.images.shell_words import UnclearError
from packager.systems.conditions import unknown_value

SIMPLE = [
    'exec java $OPTIONS -jar "$JAR" "$@"',
    'java ${ABSENT:-a b} ${EMPTY-c} ${EMPTY:-"d e"} ${JAR:+-f} ${ABSENT+g} "${ABSENT:-${JAR}}" > /dev/null 2>&1',
    'export O=\'-Da=1  -Db=2\' P=$OPTIONS; java $O "$O" $P \'$O\' \\$O "" $EMPTY "$EMPTY"',
    '# it\'s a comment\nset -eu\n\nA=1\nB="$A 2"\nOWN=3 exec java \\\n  $B a#b $OWN_LATER'.replace("-eu", "-e"),
    'cd "$(dirname "$0")" && exec java -cp lib/*.jar lib/* "lib/*" none/*.jar',
    'HERE=$(cd "$(dirname "$0")/lib" && pwd); echo "Starting in $HERE"; exec java -Dhome=$HERE $(cat $HERE/../options)',
    'if [ -z "$ABSENT" ]; then A=1; elif true; then A=2; else A=3; fi\nif [ "$A" = 2 ]\nthen exec java no\nfi\njava $A',
    'if [ -n "$EMPTY" ]; then if true; then java no; fi; else test -f "$0" && java $# "$1" || java no; fi',
    '[ -d absent ] || . app/settings; unset JAR; : "${NEW:=x}"; shift; exec java $FROM_FILE $NEW $JAR $* "x$@y"',
    'java -version 2>/dev/null; set -- -Xmx1g "$@"; exec java "$@"',
]
UNCLEAR = [
    "for each in a b; do A=$each; done; java $A",
    "mkdir -p /data; java",
    "java $(hostname)",
    "java `cat options`",
    "java ${JAR%.jar}",
    "echo -Da=b > options; java @options",
    "java Migrate; java Main",
    "java | tee log",
    "java & wait",
    "start() { java; }; start",
    "case $1 in a) java;; esac",
    ". app/start.sh",
    "java 'not closed",
    "echo nothing",
    "fi",
    "A=ab; " + "A=$A$A; " * 40 + "java",
    "java " + '"$(' * 3000,
]
SHOWS_ITSELF = "import json, os, sys; open({!r}, 'w').write(json.dumps([sys.argv[1:], dict(os.environ), os.getcwd()]))"


def process_for(script):
    files = {"start.sh": script, "lib/a.jar": "", "lib/b c.jar": "", "lib/.hidden": "", "options": "-Dx=1\n-Dy=2\n"}
    for name, text in (files | {"settings": "export FROM_FILE=yes\n"}).items():
        disk.write_file(Path("app", name), text.encode())
    environment = {"OPTIONS": "-Da=b  -Dc=d", "JAR": "my app.jar", "EMPTY": "", "PATH": f"{Path.cwd()}:/usr/bin:/bin"}
    return Process(["app/start.sh", "first one", "second"], environment, str(Path.cwd()))


@pytest.mark.parametrize("shell", ["dash", "bash"])
@pytest.mark.parametrize("script", SIMPLE, ids=range(len(SIMPLE)))
def test_it_agrees_with_a_real_shell(script, shell):
    process = process_for(script)
    Path("java").write_text(f"#!{sys.executable}\n{SHOWS_ITSELF.format(str(Path('seen').absolute()))}")
    Path("java").chmod(0o755)
    subprocess.run([need(shell), *process.words], env=process.environment, check=True, capture_output=True)
    arguments, environment, folder = json.loads(Path("seen").read_text())
    read = Shell(RootFolder(Path("/")), process, ()).process_started_by(script)
    assert (read.words[1:], read.folder) == (arguments, folder)
    own = environment.keys() - {"PWD", "OLDPWD", "SHLVL", "_", "LC_CTYPE"}
    assert read.environment == {name: environment[name] for name in own}


@pytest.mark.parametrize("script", UNCLEAR, ids=range(len(UNCLEAR)))
def test_anything_else_is_unclear_at_once(script):
    started = time.process_time()
    with pytest.raises(UnclearError):
        Shell(RootFolder(Path("/")), process_for(script), ()).process_started_by(script)
    assert time.process_time() - started < 2


def test_a_value_that_was_not_given():
    script, files = "java $APP_OPTIONS $OTHER", RootFolder(Path("/"))
    assert Shell(files, process_for(script), ("APP_",)).process_started_by(script).words[1:] == [
        unknown_value("APP_OPTIONS")
    ]
    with pytest.raises(UnknownValueError, match="MODE"):
        Shell(files, process_for(script), ("",)).process_started_by('[ "$MODE" = a ] && java')
