#!/bin/bash
# One sweep as a Slurm array: each task runs one part of it, on a card of its own.
#
#   sbatch --array=1-8 sweep.sbatch 8 parts 'team.*' [more words and flags of probe run]
#   probe report parts
#
# A task that is requeued or submitted again (--array=3) runs only what its file lacks.

# Use your cluster's name for a card: `sinfo -o %G` lists them.
#SBATCH --gres=tenstorrent:1
#SBATCH --job-name=probe
#SBATCH --requeue
#SBATCH --open-mode=append

if [[ $# -lt 3 || -z $SLURM_ARRAY_TASK_ID ]]; then
    echo "Usage: sbatch --array=1-N sweep.sbatch N FOLDER PROBE [WORD]..." >&2
    exit 2
fi
# N is an argument because SLURM_ARRAY_TASK_COUNT is smaller when only some tasks are submitted again.
parts=$1 folder=$2 part=$SLURM_ARRAY_TASK_ID
shift 2

# `card` with no number takes a free one of those that this task may open.
exec probe run --device card --shard "$part/$parts" --out "$folder/$part.jsonl" --resume "$@"
