#!/usr/bin/env bash
#SBATCH --job-name=train
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=8
#SBATCH --gpus-per-node=8
#
# Runs a replica on each of the job's first nodes, and then the training command as the job's tasks:
#
#   sbatch deploy/train.sbatch /data/web python train.py
#
# where train.py opens tokenfeed.Dataset("web", server=os.environ["TOKENFEED_SERVERS"]).
# The job makes its own token and certificate, in a folder under JOB_HOME that all nodes can see.
# REPLICAS, PORT and INTERFACE, the address to listen on, change the defaults below.
#
# Not run on a cluster: the tests check it with ShellCheck, and run it on one host with stand-ins
# for srun and scontrol.
set -euo pipefail

dataset=${1:?name a dataset, and then the training command}
shift
port=${PORT:-$((20000 + SLURM_JOB_ID % 10000))}
mapfile -t nodes < <(scontrol show hostnames "$SLURM_JOB_NODELIST")
nodes=("${nodes[@]:0:${REPLICAS:-2}}")

secrets=$(mktemp -d "${JOB_HOME:-$HOME}/.tokenfeed-job-XXXXXX")
servers=()
finish() {
	kill "${servers[@]}" 2>/dev/null || true
	rm -rf "$secrets"
	wait
}
trap finish EXIT

names=$(printf 'DNS:%s,' "${nodes[@]}")
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 90 \
	-subj "/CN=tokenfeed job $SLURM_JOB_ID" -addext "subjectAltName=${names%,}" \
	-keyout "$secrets/tls.key" -out "$secrets/tls.crt"
TOKENFEED_TOKEN=$(openssl rand -hex 16)
addresses=$(printf "%s:$port," "${nodes[@]}")
export TOKENFEED_TOKEN TOKENFEED_CA=$secrets/tls.crt TOKENFEED_SERVERS=${addresses%,}
# A job submitted with --export=NONE would otherwise hide these from its steps.
export SLURM_EXPORT_ENV=ALL

for node in "${nodes[@]}"; do
	srun --overlap --nodes=1 --ntasks=1 --ntasks-per-node=1 --nodelist="$node" --cpus-per-task="$SLURM_CPUS_ON_NODE" \
		tokenfeed serve "$dataset" --listen="${INTERFACE:-}:$port" --tls-cert="$secrets/tls.crt" --tls-key="$secrets/tls.key" &
	servers+=($!)
done

# Clients wait for a server that is still starting.
srun --overlap "$@"
