"""How well a likelihood tells each held-out simulation's own θ from those of others.

Unlike a density, this compares likelihoods of different summaries, and sees only what matters to θ.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from hpc_abc.samplers.likelihood.members import Ensemble, held_out

RIVALS = 48  # the θ that a simulation's own is told from, itself included
MOST_GROUPS = 20  # of rivals, for each member
SURPRISE = 12.0  # nats below the likeliest rival, beyond which all count alike


class Group(NamedTuple):
    rows: np.ndarray  # of the lesson
    table: np.ndarray  # (rivals, rivals) the log likelihood of each row's values, given each row's θ
    of_data: np.ndarray  # (rivals,) that of the data


def groups(ensemble: Ensemble, most: int = MOST_GROUPS) -> list[Group]:
    """Of the latest simulations that each member never saw."""
    lesson, _, members = ensemble
    x, (values, observed, _), found = lesson.x, lesson.prepared, []
    for k, member in enumerate(members):
        unseen = np.flatnonzero(held_out(len(x), k))[-most * RIVALS :]
        for rows in np.array_split(unseen, -(-len(unseen) // RIVALS)):
            table = member.log_table(x[rows], values.rows(rows)).astype(float)
            found.append(Group(rows, table, member.log_density(x[rows], observed)))
    return found


def blended(each: list[list[Group]], powers: np.ndarray | list[float]) -> list[Group]:
    """For a product of likelihoods to these powers, from the same groups under each."""
    found = []
    for same in zip(*each, strict=True):
        rows, tables, of_data = zip(*same, strict=True)
        found.append(Group(rows[0], np.tensordot(powers, tables, 1), np.tensordot(powers, of_data, 1)))
    return found


def score(among: list[Group]) -> float:
    """The mean log chance of the right θ."""
    own = [np.diagonal(special.log_softmax(group.table, axis=1)) for group in among]
    return float(np.maximum(np.concatenate(own), -SURPRISE).mean())
