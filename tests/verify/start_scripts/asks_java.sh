#!/bin/bash
# Like Kafka's, it filters its jars, makes a folder, and asks Java for its version.
shopt -s nullglob
base=$(dirname $0)/..
is_wanted() { [ -n "$(basename "$1" | tr -d -c a)" ]; }
for file in "$base"/lib/*.jar; do
  if is_wanted "$file"; then JARS="$JARS":"$file"; fi
done
mkdir -p /tmp/logs
RELEASE=$(java -version 2>&1 | head -n1 | cut -d'"' -f2 | cut -d. -f1)
if [[ "$RELEASE" -ge 9 ]]; then LOG="-Xlog:gc:file=/tmp/logs/gc.log"; fi
exec java $LOG -cp "${JARS#:}" $JAVA_OPTS com.example.Demo "$@"
