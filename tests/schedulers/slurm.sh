#!/bin/bash
# A Slurm cluster in the namespaces that common.sh describes. Only the haswell node is up.
. "$(dirname "$0")/common.sh"

mkdir -p /run/munge /run/slurm/{state,spool} /run/slurm/etc
head -c 1024 /dev/urandom >/run/munge/key
chmod 400 /run/munge/key
munged --force --key-file /run/munge/key --log-file /run/munge/log --seed-file /run/munge/seed

mount --bind /run/slurm/etc /etc/slurm
mknod /run/slurm/gpu0 c 1 3
cat >/etc/slurm/gres.conf <<CONF
NodeName=node001 Name=gpu File=/run/slurm/gpu0
NodeName=node001 Name=fpga Type=u280 Count=3 Flags=CountOnly
NodeName=node001 Name=xpu Count=2 Flags=CountOnly
CONF
cat >/etc/slurm/slurm.conf <<CONF
ClusterName=test
SlurmctldHost=node001(127.0.0.1)
SlurmUser=root
StateSaveLocation=/run/slurm/state
SlurmdSpoolDir=/run/slurm/spool
SlurmctldLogFile=$folder/slurmctld.log
SlurmdLogFile=$folder/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
GresTypes=gpu,fpga,xpu
ReturnToService=2
NodeName=node001 NodeAddr=127.0.0.1 CPUs=24 RealMemory=256000 Features=haswell,a100,intel,xilinx_u280_xrt2.14 Gres=gpu:1,fpga:u280:3,xpu:2
NodeName=node002 NodeAddr=127.0.0.2 CPUs=12 RealMemory=64000 Features=westmere,ivybridge State=DOWN
PartitionName=all Nodes=ALL Default=YES State=UP
PartitionName=fpga Nodes=node001 State=UP
CONF
slurmctld
slurmd
wait_until sh -c 'sinfo -h -n node001 -o %t | grep -qx idle'
serve
