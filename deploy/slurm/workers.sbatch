#!/bin/sh
# Workers as a job array. Each ends when it has had no work for a while. Arguments go to hone-worker.
#
#   HONE_SERVER=@$HOME/worker.join sbatch --array=1-16 workers.sbatch --target cpu
#   HONE_SERVER=@$HOME/worker.join sbatch --array=1-4 --gpus=1 workers.sbatch --target cuda
#
# Hone counts cores, where Slurm would count hyperthreads. With one thread for each core, a worker
# serves the jobs whose --threads is at most --cpus-per-task.
#
# Other jobs on a node disturb its timings, which --exclusive prevents.
#SBATCH --job-name=hone-worker
#SBATCH --array=1-4
#SBATCH --cpus-per-task=4
#SBATCH --threads-per-core=1
#SBATCH --mem-per-cpu=1G
#SBATCH --time=4:00:00
#SBATCH --requeue
#SBATCH --output=hone-worker-%A-%a.log
set -eu
: "${HONE_SERVER:?set it to @FILE, where the file holds a join string of the role worker}"

# A home folder is slow, and shared with other kinds of node. Another user could take a fixed name
# in the temporary folder first, so each task makes a folder of its own.
if [ -z "${HONE_CACHE_DIR:-}" ]; then
  HONE_CACHE_DIR=$(mktemp -d "${TMPDIR:-/tmp}/hone-cache-XXXXXXXXXX")
  trap 'rm -rf "$HONE_CACHE_DIR"' EXIT
  # Slurm signals the worker too, and this runs once that has delivered its trial.
  trap 'exit 143' TERM
fi
export HONE_CACHE_DIR
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" --threads-per-core=1 --cpu-bind=cores \
  hone-worker --exit-when-idle "${HONE_IDLE:-5m}" "$@"
