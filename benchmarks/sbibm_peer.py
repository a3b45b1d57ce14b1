"""`infer` against the `sbi` package on the same core: for each task, its best published sequential method.

It needs `pip install sbi` beside this package. Both get 10,000 simulations; `sbi` has spline flows and ten
rounds, as in sbibm. The target is a better C2ST in a twentieth of the CPU time.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.sbibm import DRAWS, PUBLISHED, c2st, infer, observe
from benchmarks.sbibm_tasks import TASKS

SIMULATIONS, ROUNDS, FASTER = 10_000, 10, 20
WITH_BOX_PRIORS = ["two_moons", "gaussian_mixture", "gaussian_linear_uniform", "slcp"]


def by_sbi(name: str, observed: np.ndarray) -> tuple[np.ndarray, float]:
    import torch
    from sbi import inference, utils

    torch.set_num_threads(1)
    torch.manual_seed(0)
    task, rng, began = TASKS[name], np.random.default_rng(0), time.process_time()
    low, high = torch.tensor([marginal.support() for marginal in task.prior.values()], dtype=torch.float32).T
    proposal = prior = utils.BoxUniform(low, high)
    is_snle = PUBLISHED[name][1][1] == "SNLE"
    trainer = (inference.NLE if is_snle else inference.NPE)(prior, "nsf", show_progress_bars=False)
    for _ in range(ROUNDS):
        theta = proposal.sample((SIMULATIONS // ROUNDS,))
        x = torch.tensor(task.simulate(theta.numpy(), rng), dtype=torch.float32)
        trainer.append_simulations(theta, x, **({} if is_snle else {"proposal": proposal})).train()
        proposal = trainer.build_posterior().set_default_x(torch.tensor(observed, dtype=torch.float32))
    return proposal.sample((DRAWS,)).numpy(), time.process_time() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheel", type=Path)
    parser.add_argument("--tasks", nargs="+", choices=WITH_BOX_PRIORS, default=WITH_BOX_PRIORS[:3])
    parser.add_argument("--observation", type=int, default=4)
    options, missed = parser.parse_args(), False
    for name in options.tasks:
        observed, exact = observe(options.wheel, name, options.observation)
        draws, theirs = by_sbi(name, observed)
        posterior, ours = infer(name, observed, SIMULATIONS)
        own, peer = (c2st(samples, exact, folds=1) for samples in (posterior.samples, draws))
        print(f"{name}: {own:.3f} in {ours:.1f} s; sbi {peer:.3f} in {theirs:.0f} s", flush=True)
        missed |= own > peer or theirs < FASTER * ours
    sys.exit(missed)


if __name__ == "__main__":
    main()
