#!/bin/bash
# readable. Like that of Red Hat's images, it puts its command together from functions.
set -eu
home() { local folder; folder=$(dirname "$0"); echo "$(cd "$folder/.." && pwd)"; }
memory_options() {
  if [[ "${JAVA_OPTS:-}" == *-Xmx* ]]; then return; fi
  echo "-XX:MaxRAMPercentage=${RATIO:-80}"
}
debug_options() {
  if [ -n "${DEBUG:-}" ]; then echo "-agentlib:jdwp=address=$((5000 + 5))" | tr -d ' '; fi
}
function start {
  local options="$(memory_options) $(debug_options)"
  options+=" ${JAVA_OPTS:-}"
  cd "$(home)"
  exec java $options -cp "lib/*" com.example.Demo "$@"
}
start "$@"
