#!/bin/bash
# A Grid Engine cluster in the namespaces that common.sh describes. Only the haswell queue is up.
. "$(dirname "$0")/common.sh"

export SGE_ROOT=/var/lib/gridengine SGE_CELL=default
for state in $SGE_ROOT/default /var/spool/gridengine; do
    cp -a "$state" "/run/${state##*/}-copy"
    mount --bind "/run/${state##*/}-copy" "$state"
done
echo node001 >$SGE_ROOT/default/common/act_qmaster
echo "node001 localhost" >$SGE_ROOT/default/common/host_aliases
install -d -o sgeadmin /run/gridengine
/usr/sbin/sge_qmaster
wait_until qconf -sconf

# Usage: change SHOW_OPTION APPLY_OPTION FILE_NAME SED_SCRIPT
change() {
    qconf "$1" | sed -E "$4" >"/run/$3"
    qconf "$2" "/run/$3"
}
change -sconf -Mconf global 's/^(min_uid|min_gid) .*/\1 0/; s/^(load_report_time) .*/\1 00:00:02/; /^#/d'
change -ssconf -Msconf scheduler 's/^(schedule_interval) .*/\1 0:0:1/'
{
    qconf -sc
    for flag in westmere ivybridge haswell a100; do echo "$flag $flag BOOL == YES NO 0 0"; done
    echo "gpu gpu INT <= YES JOB 0 0"
    echo "kind kind RESTRING == YES NO NONE 0"
} >/run/complexes
qconf -Mc /run/complexes
qconf -as node001
cat >/run/pe <<'CONF'
pe_name smp.pe
slots 999
user_lists NONE
xuser_lists NONE
start_proc_args NONE
stop_proc_args NONE
allocation_rule $pe_slots
control_slaves FALSE
job_is_first_task TRUE
urgency_slots min
accounting_summary FALSE
qsort_args NONE
CONF
qconf -Ap /run/pe
for queue in haswell=true,a100=true,gpu=1 westmere=true,ivybridge=true; do
    change -sq -Aq queue "s/^qname .*/qname ${queue%%=*}/; s/^hostlist .*/hostlist node001/
        s/^slots .*/slots 24/; s/^pe_list .*/pe_list smp.pe/; s/^load_thresholds .*/load_thresholds NONE/
        s/^complex_values .*/complex_values $queue,kind=${queue%%=*}/"
done
qmod -d westmere
/usr/sbin/sge_execd
wait_until sh -c 'qhost -h node001 | grep -q lx-'
serve
