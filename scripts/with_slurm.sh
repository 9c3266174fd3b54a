#!/usr/bin/env bash
# Runs a command beside a real Slurm of two nodes, n1 and n2: scripts/with_slurm.sh COMMAND...
# It needs root, and Debian's slurmctld, slurmd, slurm-client and iproute2. The cluster has no
# authentication, so it lives in namespaces of its own, and all of it ends with the command.
set -euo pipefail
if [ -z "${GPUDASH_TEST_SLURM:-}" ]; then
  GPUDASH_TEST_SLURM=$(mktemp -d) exec unshare --net --pid --kill-child --mount-proc "$0" "$@"
fi
folder=$GPUDASH_TEST_SLURM
export SLURM_CONF=$folder/slurm.conf

ip link set lo up
ip address add 127.0.0.2/8 dev lo # with no address but 127.0.0.1, Slurm's lookups fail
mkdir "$folder"/{state,n1,n2}
{
  echo "ClusterName=loopback"
  echo "SlurmctldHost=localhost(127.0.0.1)"
  printf '%s\n' SlurmUser=root AuthType=auth/none CredType=cred/none MpiDefault=none \
    ProctrackType=proctrack/linuxproc TaskPlugin=task/none SelectType=select/cons_tres \
    SlurmdParameters=config_overrides SchedulerParameters=batch_sched_delay=0,sched_interval=1 \
    EnforcePartLimits=ALL "StateSaveLocation=$folder/state" \
    "SlurmdSpoolDir=$folder/%n" "SlurmctldPidFile=$folder/ctld.pid" "SlurmdPidFile=$folder/%n.pid"
  for node in 1 2; do
    echo "NodeName=n$node NodeHostname=localhost NodeAddr=127.0.0.1 Port=1700$node CPUs=1"
  done
  echo "PartitionName=main Nodes=n[1-2] Default=YES State=UP"
} >"$SLURM_CONF"

slurmctld -D >"$folder/ctld.log" 2>&1 &
for node in n1 n2; do slurmd -D -N $node >"$folder/$node.log" 2>&1 & done
trap 'rm -rf "$folder"' EXIT

for _ in $(seq 120); do
  [ "$(sinfo -h -t idle -o %D 2>/dev/null)" = 2 ] && { "$@"; exit; }
  sleep 0.5
done
tail "$folder"/*.log >&2
exit 1
