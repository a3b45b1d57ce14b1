"""How well the groups can be told apart, on cases that the rule has not seen."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from hpc_abc.analysis import classifiers, held_out
from hpc_abc.analysis.cautions import cautions
from hpc_abc.analysis.measurements import Measurements
from hpc_abc.analysis.posteriors import Posteriors
from hpc_abc.errors import InputError
from hpc_abc.files.tables.names import likeness
from hpc_abc.problem.batch import generator

DISCLAIMER = "This is a research tool, not a medical device."
# A value that only some cases have would reveal the group by its absence.
COMMON = 0.9


def scored_groups(posteriors: Posteriors) -> list[str]:
    """The reference, then the groups that are large enough to hold cases out of."""
    names, sizes = posteriors.compared_groups(), Counter(posteriors.groups.tolist())
    large = [name for name in names if sizes[name] >= held_out.SMALLEST_GROUP]
    if names[0] not in large or len(large) < 2:
        counts = ", ".join(f"{name!r} has {sizes[name]}" for name in names if name not in large)
        raise InputError(
            f"held-out scores need {held_out.SMALLEST_GROUP} {posteriors.noun}s in each group, but {counts}"
        )
    return large


def diagnosis_notes(posteriors: Posteriors) -> list[str]:
    names = scored_groups(posteriors)
    notes = [posteriors.reference_note()]
    if small := [name for name in posteriors.compared_groups() if name not in names]:
        notes.append(
            f"Left out, with fewer than {held_out.SMALLEST_GROUP} {posteriors.noun}s: {', '.join(small)}."
        )
    if posteriors.result and (reason := Measurements.of(posteriors.result).incomparable):
        notes.append(f"The raw measurements were not compared, as {reason}.")
    return [*notes, *cautions(posteriors), DISCLAIMER]


def raw_features(posteriors: Posteriors) -> np.ndarray:
    """(cases, values), NaN where missing. There are none if they cannot be compared."""
    if posteriors.result is None or (data := Measurements.of(posteriors.result)).incomparable:
        return np.empty((len(posteriors.cases), 0))
    values = data.interpolated.reshape(len(data.series), -1)
    if any(output.logarithmic for output in data.model.outputs):
        return np.log1p(values)
    return data.series[0].transformed(values)


def held_out_table(posteriors: Posteriors) -> pd.DataFrame:
    """A row for each patient group and classifier: AUC, sensitivity and specificity, with 95% intervals.

    The nearest-median rule also has the paper's in-sample scores (Table 3), and the parameter behind those.
    """
    reference, *patients = scored_groups(posteriors)
    raw = raw_features(posteriors)
    return pd.DataFrame([row for group in patients for row in _score_pair(posteriors, raw, reference, group)])


def _score_pair(
    posteriors: Posteriors, raw: np.ndarray, reference: str, group: str
) -> Iterator[dict[str, object]]:
    pair = np.isin(posteriors.groups, [reference, group])
    ill = posteriors.groups[pair] == group
    training = held_out.training_sets(ill, generator("folds"))

    def row(name: str, classifier: held_out.Classifier, features: np.ndarray) -> dict[str, object]:
        scores: dict[str, object] = {"group": group, "reference": reference, "classifier": name}
        for score, interval in held_out.cross_validate(classifier, features, ill, training)._asdict().items():
            scores |= dict(zip((score, f"{score}_low", f"{score}_high"), interval, strict=True))
        return scores

    candidates = _candidates(posteriors, group)
    maps = posteriors.maps[pair][:, candidates]
    chosen = candidates[classifiers.strongest_parameter(maps, ill, np.ones((1, len(ill)), dtype=bool))[0]]
    sensitivity, specificity = held_out.in_sample(classifiers.nearest_median, maps, ill)
    mark = " (uninformed)" if posteriors.vague(pair)[chosen] else ""
    yield row("nearest median", classifiers.nearest_median, maps) | {
        "parameter": posteriors.parameters[chosen] + mark,
        "sensitivity_in_sample": sensitivity,
        "specificity_in_sample": specificity,
    }
    source = "MAPs" if posteriors.are_maps else "posteriors"
    regression = partial(classifiers.logistic, variances=posteriors.variances[pair])
    yield row(f"logistic on {source}", regression, posteriors.means[pair])
    if (common := np.isfinite(raw[pair]).mean(axis=0) >= COMMON).any():
        yield row("logistic on raw measurements", classifiers.logistic, raw[pair][:, common])


def _candidates(posteriors: Posteriors, group: str) -> list[int]:
    """The columns that the nearest-median rule may choose from: all, unless the settings fix one."""
    fixed = {likeness(name): parameter for name, parameter in posteriors.diagnosis.parameters.items()}
    if likeness(group) in fixed:
        return [posteriors.parameters.index(fixed[likeness(group)])]
    return list(range(len(posteriors.parameters)))
