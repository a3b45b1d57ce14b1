#!/bin/bash
# A scaling study within one allocation. From the root of the repository:
#   sbatch slurm/scaling.sbatch --ranks 1,2,4,8,16,32,64 [--weak] [--plot scaling.png]
#   BENCHMARK=scaling_single sbatch slurm/scaling.sbatch --ranks 64
#SBATCH --job-name=hpc-abc-scaling
#SBATCH --ntasks=64
#SBATCH --time=01:00:00
#SBATCH --exclusive

# For modules and LAUNCHER, see job.sbatch. Each point adds `-n RANKS` to the launcher.
exec python -m "benchmarks.${BENCHMARK:-scaling}" --launcher "${LAUNCHER:-mpirun}" "$@"
