# Run in this folder, with release 0.1.0 installed.
set -e
hpc() { python -B -m hpc_abc "$@"; }
hpc run study.toml --workers 1 --out study.h5
hpc run study.toml --workers 1 --shard 1/2
hpc run study.toml --workers 1 --shard 2/2
hpc run learned.toml --workers 1 --out learned.h5
hpc validate validation.toml --workers 1 --out validation.h5
hpc run job.toml --workers 1 --out job.h5
python -B -c '
import hpc_abc, lines
for name, call in lines.INFER.items():
    hpc_abc.infer(**call, out=f"{name}.h5")
hpc_abc.validate(**lines.VALIDATE, out="replicates.h5")
'
hpc journal plain.h5 --out plain.jnl
hpc journal plain.jnl --out journal.h5
rm plain.jnl
