# Sourced by each scheduler's script, inside new network, mount, host name and process namespaces.
# The network has only loopback, and all state is private and goes with the namespaces.
set -eu
folder=$1
[ $$ = 1 ] || { echo "start this through tests/scheduler_support.py" >&2; exit 1; }

ip link set lo up
# With 127.0.0.1 alone, name resolution believes that there is no IPv4.
ip address add 127.0.0.2/8 dev lo
hostname node001
mount -t tmpfs -o mode=755 none /run
echo "127.0.0.1 localhost node001" >/run/hosts
mount --bind /run/hosts /etc/hosts

wait_until() {
    for _ in $(seq 120); do
        "$@" >/dev/null 2>&1 && return
        sleep 0.5
    done
    "$@"
}

# Lives until the test run closes its standard input.
serve() {
    touch "$folder/ready"
    read -r _ || true
}
