#!/bin/bash
# A Grid Engine cluster in the namespaces that common.sh describes. Only the haswell queue is up.
. "$(dirname "$0")/common.sh"
. "$(dirname "$0")/sge-common.sh"

start_master node001
add_queue haswell=true,a100=true,gpu=1 node001 smp.pe
add_queue westmere=true,ivybridge=true node001 smp.pe
qmod -d westmere
/usr/sbin/sge_execd
wait_until sh -c 'qhost -h node001 | grep -q lx-'
serve
