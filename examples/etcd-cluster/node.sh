#!/bin/sh
# Node 1, 2 or 3 of an etcd cluster. Clients reach it at 127.0.0.N:PORT, and its peers at 127.0.1.N:PORT.
node=$1 port=$2
exec etcd --name "n$node" --data-dir "$SPARRING_DIR" --heartbeat-interval 50 --election-timeout 500 \
    --listen-client-urls "http://127.0.0.$node:$port" --advertise-client-urls "http://127.0.0.$node:$port" \
    --listen-peer-urls "http://127.0.1.$node:$port" --initial-advertise-peer-urls "http://127.0.1.$node:$port" \
    --initial-cluster "n1=http://127.0.1.1:$port,n2=http://127.0.1.2:$port,n3=http://127.0.1.3:$port"
