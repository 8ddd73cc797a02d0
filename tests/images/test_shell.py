"""What a script is read to start is what a real shell starts, or else it is unclear."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from helpers import need
from packager.files import disk
from packager.files.folders import RootFolder
from packager.images.shell import Shell
from packager.images.shell_syntax import UnclearError
from packager.images.shell_tools import Process, Surroundings
from packager.images.shell_words import UnknownValueError
from packager.images.users import User
from packager.systems.conditions import Content, Mount, unknown_value

ROOT = RootFolder(Path("/"))
SIMPLE = [
    'exec java $OPTIONS -jar "$JAR" "$@"',
    'java ${ABSENT:-a b} ${EMPTY-c} ${EMPTY:-"d e"} ${JAR:+-f} ${ABSENT+g} "${ABSENT:-${JAR}}" > /dev/null 2>&1',
    'export O=\'-Da=1  -Db=2\' P=$OPTIONS; java $O "$O" $P \'$O\' \\$O "" $EMPTY "$EMPTY"',
    '# it\'s a comment\nset -e\n\nA=1\nB="$A 2"\nOWN=3 exec java \\\n  $B a#b $OWN_LATER',
    'cd "$(dirname "$0")" && exec java -cp lib/*.jar lib/* "lib/*" none/*.jar',
    'HERE=$(cd "$(dirname "$0")/lib" && pwd); echo "Starting in $HERE"; exec java -Dhome=$HERE $(cat $HERE/../options)',
    'if [ -z "$ABSENT" ]; then A=1; elif true; then A=2; else A=3; fi\nif [ "$A" = 2 ]\nthen exec java no\nfi\njava $A',
    'if [ -n "$EMPTY" ]; then if true; then java no; fi; else test -f "$0" && java $# "$1" || java no; fi',
    '[ -d absent ] || . app/settings; unset JAR; : "${NEW:=x}"; shift; exec java $FROM_FILE $NEW $JAR $* "x$@y"',
    'java -version 2>/dev/null; set -- -Xmx1g "$@"; exec java "$@"',
    'for each in a app/lib/*.jar; do [ "$each" = a ] && continue; A="$A:$each"; done; java "$A"',
    'while [ $# -gt 0 ]; do case $1 in first*|x) A=1; shift;; *) break;; esac; done; java $A "$@"',
    "java `cat app/options` ${JAR%.jar} ${JAR##* } ${0%/*} ${JAR#absent} $(id -u) `uname`",
    'A=out; f() { local A=in; B="$A$1"; [ -n "$1" ] || return 1; }; f || C=$?; f 2; (A=sub); java $A $B $C',
    "O=\"-Da='b c'\"; eval exec java $O '\"$@\"'",
    "set -e; false && true; ! true; false || true; if false; then cat <<END | sort &\n)'\nEND\nfi; set -f; java *",
    "command -v java >/dev/null 2>&1 || exit 1; [ -x app/options -o ! -h app -a -r app/options ] && exec java yes",
    "exec java\n( an archive follows",
]
UNCLEAR = [
    "set -u; java $ABSENT",
    ': "${ABSENT:?}"; java',
    "set -e; test -f absent; java",
    "set -e; A=$(false); java",
    "[ -f absent ] || exit 1; java",
    "while true; do :; done",
    "A=(a b); java $A",
    "java {a,b}",
    "java $((1 + 1))",
    "mkdir -p /data; java",
    "java $(hostname)",
    "echo -Da=b > options; java @options",
    "java Migrate; java Main",
    "java | tee log",
    "java & wait",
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
    read = Shell(Surroundings(ROOT, User(os.getuid())), process).process_started_by(script)
    assert (read.words[1:], read.folder) == (arguments, folder)
    own = environment.keys() - {"PWD", "OLDPWD", "SHLVL", "_", "LC_CTYPE"}
    assert read.environment == {name: environment[name] for name in own}


@pytest.mark.parametrize("script", UNCLEAR, ids=range(len(UNCLEAR)))
def test_anything_else_is_unclear_at_once(script):
    started = time.process_time()
    with pytest.raises(UnclearError):
        Shell(Surroundings(ROOT), process_for(script)).process_started_by(script)
    assert time.process_time() - started < 2


def test_a_value_that_was_not_given():
    around = Surroundings(ROOT, mounts=[Mount("/config", content=Content.UNKNOWN)], unknown_prefixes=("APP_",))

    def started_by(script):
        return Shell(around, process_for(script)).process_started_by(script).words[1:]

    assert started_by("java $APP_OPTIONS $OTHER") == [unknown_value("APP_OPTIONS")]
    for script in ('[ "$APP_MODE" = a ]', "case $APP_MODE in a) ;; esac", "[ -f /config/a ]", "cat /config/*"):
        with pytest.raises(UnknownValueError, match=r"APP_MODE|/config"):
            started_by(f"{script} && java")
