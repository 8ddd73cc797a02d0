#!/usr/bin/env bash
# The action's inputs come as variables, so that none is read as code.
set -euo pipefail

arguments=()
for ending in html json md sarif xml; do arguments+=("--report=$REPORTS/report.$ending"); done
if [ "$REAL_LOAD" = true ]; then arguments+=(--load-test); else arguments+=(--static); fi
[ -z "$CONFIG" ] || arguments+=("--config=$CONFIG")
while read -r system; do [ -z "$system" ] || arguments+=("--system=$system"); done <<<"${SYSTEMS//$'\r'/}"
arguments+=(--)
while read -r target; do [ -z "$target" ] || arguments+=("$target"); done <<<"${TARGETS//$'\r'/}"

status=0
"$PYTHON" -m packager verify-load "${arguments[@]}" || status=$?
[ ! -f "$REPORTS/report.md" ] || cat "$REPORTS/report.md" >>"$GITHUB_STEP_SUMMARY"
exit $status
