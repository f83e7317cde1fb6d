#!/bin/bash
# A Slurm cluster of two nodes, each with a network and two imitated GPUs of its own.
. "$(dirname "$0")/common.sh"
. "$(dirname "$0")/slurm-common.sh"

make_two_nodes
mknod /run/slurm/gpu0 c 1 3
mknod /run/slurm/gpu1 c 1 5
echo "NodeName=node00[1-2] Name=gpu File=/run/slurm/gpu[0-1]" >/etc/slurm/gres.conf
cat >>/etc/slurm/slurm.conf <<CONF
SlurmctldHost=head
NodeName=node00[1-2] CPUs=8 RealMemory=32000 Features=haswell,a100 Gres=gpu:2
CONF
slurmctld
for node in node001 node002; do on_node $node slurmd; done
wait_until sh -c 'sinfo -h -o "%D %t" | grep -qx "2 idle"'
serve
