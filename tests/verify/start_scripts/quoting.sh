#!/bin/sh
# Like the one that Gradle writes, it passes its options through a pipe.
APP_HOME=$(cd -P "${0%"${0##*/}"}.." >/dev/null && printf '%s\n' "$PWD") || exit
fail() { echo "$*"; exit 1; } >&2
command -v java >/dev/null 2>&1 || fail "There is no java"
set -- -classpath "$APP_HOME/lib/app.jar" com.example.Demo "$@"
eval "set -- $(printf '%s\n' "$JAVA_OPTS" | tr '\n' ' ')" '"$@"'
exec java "$@"
