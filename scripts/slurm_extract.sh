#!/bin/sh
# Extract in shards with plain sbatch, and merge them when all are done. `distances`, `index` and `predict`
# divide in the same way. Run it on a login node, with nbnn on the PATH:
#
#   scripts/slurm_extract.sh SHARDS features.h5 photos/ [OPTIONS OF nbnn extract]
#
# sbatch reads SBATCH_PARTITION and SBATCH_ACCOUNT from the environment. CPUS and MEMORY are per job.
set -eu
[ $# -ge 3 ] || { echo "Usage: $0 SHARDS OUTPUT PHOTOS... [OPTIONS OF nbnn extract]" >&2; exit 2; }
export SHARDS="$1" OUTPUT="$2"
shift 2

submit() {
    sbatch --parsable --requeue --open-mode=append --time=2:00:00 --mem="${MEMORY:-4G}" "$@"
}

# A requeued shard goes on from its finished chunks.
array=$(submit --job-name=nbnn-extract --array="0-$((SHARDS - 1))" --cpus-per-task="${CPUS:-4}" \
    /dev/stdin "$@" <<'JOB'
#!/bin/sh
exec nbnn extract "$@" --shard "$SLURM_ARRAY_TASK_ID/$SHARDS" -o "$OUTPUT.$SLURM_ARRAY_TASK_ID-of-$SHARDS"
JOB
)

# Not afterok: a shard that finishes within a pre-emption's grace time does not count as a success. If a shard
# is missing, the merge names it.
submit --job-name=nbnn-merge --dependency="afterany:${array%%;*}" <<'JOB'
#!/bin/sh
nbnn merge "$OUTPUT".*-of-"$SHARDS" -o "$OUTPUT" && rm -- "$OUTPUT".*-of-"$SHARDS"
JOB
