#!/bin/sh
# Writes a certificate for localhost, and Mosquitto's settings for port $1, to target/broker.
set -eu
folder=target/broker
mkdir -p $folder
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 7 -subj /CN=localhost \
    -addext subjectAltName=DNS:localhost -keyout $folder/key.pem -out $folder/cert.pem 2>/dev/null

# Mosquitto 2.0.11 does not start with a WebSocket alone, so it gets a Unix socket too.
common="user $(id -un)
allow_anonymous true
max_inflight_messages 0
set_tcp_nodelay true
listener 0 $folder/mqtt.sock
listener $1 127.0.0.1
socket_domain ipv4"
tls="certfile $folder/cert.pem
keyfile $folder/key.pem"
printf '%s\n' "$common" "$tls" >$folder/tls.conf
printf '%s\n' "$common" 'protocol websockets' >$folder/ws.conf
printf '%s\n' "$common" 'protocol websockets' "$tls" >$folder/wss.conf
