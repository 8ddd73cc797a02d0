#!/bin/sh
# readable. Like Tomcat's, it looks for its home and ends in eval.
windows=false
case "`uname`" in CYGWIN*) windows=true;; esac
SELF="$0"
while [ -h "$SELF" ]; do
  SELF=`expr "\`ls -ld "$SELF"\`" : '.*-> \(.*\)$'`
done
HERE=`dirname "$SELF"`
[ -z "$SERVER_HOME" ] && SERVER_HOME=`cd "$HERE/.." >/dev/null; pwd`
if [ -r "$SERVER_HOME/bin/settings.sh" ]; then . "$SERVER_HOME/bin/settings.sh"; fi
if $windows; then SERVER_HOME=`cygpath --unix "$SERVER_HOME"`; fi
case $SERVER_HOME in *:*) echo "A colon cannot be used"; exit 1; esac
terminal=0
if [ -t 0 ]; then terminal=1; fi
if [ $terminal -eq 1 ]; then echo "Home: $SERVER_HOME"; fi
RUN=`command -v java 2>/dev/null`
eval exec "\"$RUN\"" "$JAVA_OPTS" -classpath "\"$SERVER_HOME/lib/app.jar\"" com.example.Demo "$@"
