#!/bin/sh
# An empty etcd of one member on this port, whose data goes with it. Short elections let it start quickly.
data=$(mktemp -d)
trap 'kill -s KILL $!; wait; rm -rf "$data"' TERM INT
etcd --data-dir "$data" --unsafe-no-fsync --heartbeat-interval 10 --election-timeout 50 \
    --listen-client-urls "http://127.0.0.1:$1" --advertise-client-urls "http://127.0.0.1:$1" \
    --listen-peer-urls http://127.0.0.1:0 &
wait $!
status=$?
rm -rf "$data"
exit $status
