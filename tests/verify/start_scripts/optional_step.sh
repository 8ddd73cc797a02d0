#!/usr/bin/env bash
# readable. Like Temurin's, it has an optional step and then starts its arguments.
set -e
WORK=${WORK:-/tmp}
if [ -n "$EXTRA_AUTHORITIES" ]; then
    import_one() { keytool -import -file "$1"; }
    for each in /authorities/*.crt; do
        name=$(openssl x509 -in "$each" -subject | sed -n 's/.*CN *= *\(.*\)/\1/p')
        [[ $name =~ ^(a|b)$ ]] || import_one "$each"
    done
    (cd "$WORK" && ls | while read -r line; do echo "$line"; done)
fi
exec "$@"
