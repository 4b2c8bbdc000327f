#!/bin/sh
# serve.sh SERVER IS_READY LOAD SIGNAL: run the load while the server is up, and then stop it.
eval "exec $1" &
server=$!
trap 'kill -s "$4" "$server"; wait "$server"' EXIT
until eval "$2" >/dev/null 2>&1; do
    kill -0 "$server" || exit 1
    sleep 0.02
done
eval "$3"
