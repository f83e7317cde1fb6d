# Sourced by each scheduler's script, inside new network, mount, host name and process namespaces.
# The network leads nowhere, and all state is private and goes with the namespaces.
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

# Turns this machine into the head of node001 and node002, which a private bridge joins.
make_two_nodes() {
    hostname head
    printf '%s\n' "127.0.0.1 localhost" "10.77.0.254 head" "10.77.0."{"1 node001","2 node002"} >/run/hosts
    ip link add nodes type bridge
    ip address add 10.77.0.254/24 dev nodes
    ip link set nodes up
    for number in 1 2; do
        ip netns add node00$number
        ip link add to$number type veth peer name eth0 netns node00$number
        ip link set to$number master nodes up
        ip -n node00$number address add 10.77.0.$number/24 dev eth0
        for device in eth0 lo; do ip -n node00$number link set $device up; done
    done
}

# Usage: on_node NAME COMMAND. A node's own /sys shows MPI its network; Slurm needs the cgroups.
on_node() {
    mkdir /run/$1-cgroup
    nsenter --net=/run/netns/$1 unshare --uts --mount --ipc sh -ec "hostname $1
        mount --rbind /sys/fs/cgroup /run/$1-cgroup
        mount -t sysfs none /sys
        mount --rbind /run/$1-cgroup /sys/fs/cgroup
        mount -t tmpfs none /dev/shm
        $2"
}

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
