#!/bin/bash
# sbatch requeue.sbatch CIRCUIT [OPTIONS] runs a job that goes back into the queue until it is done.
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --time=04:00:00
#SBATCH --signal=USR1@900
#SBATCH --requeue
#SBATCH --open-mode=append

srun --wait=120 python -m simulator run "$@" \
  --checkpoint "checkpoint-$SLURM_JOB_ID" --output "results-$SLURM_JOB_ID.csv"
status=$?
if [ $status -eq 75 ]; then scontrol requeue "$SLURM_JOB_ID"; fi
exit $status
