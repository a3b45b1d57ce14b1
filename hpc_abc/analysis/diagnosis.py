"""How well the groups can be told apart, on cases that the rule has not seen."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np
import pandas as pd

from hpc_abc.analysis import classifiers, held_out
from hpc_abc.analysis.cautions import cautions
from hpc_abc.analysis.coordinates import from_coordinates, to_coordinates
from hpc_abc.analysis.measurements import Measurements
from hpc_abc.analysis.population import Scorer
from hpc_abc.analysis.posteriors import Posteriors
from hpc_abc.errors import InputError
from hpc_abc.files.tables.names import likeness
from hpc_abc.problem.batch import generator
from hpc_abc.wording import listed

DISCLAIMER = "This is a research tool, not a medical device."
# A value that only some cases have would reveal the group by its absence.
COMMON = 0.9
COHORT_MODEL = "cohort model"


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


def taking_part(posteriors: Posteriors, scorer: Scorer | None) -> Posteriors:
    """Those of the cohort model, in its order."""
    if scorer is None or posteriors.result is None or len(scorer.fit.design.cases) == len(posteriors.cases):
        return posteriors
    result = posteriors.result.with_(posteriors.result[case.name] for case in scorer.fit.design.cases)
    return replace(Posteriors.of(result), diagnosis=posteriors.diagnosis)


def unscorable(scorer: Scorer | None, groups: Sequence[str]) -> str:
    """Why these groups cannot be told apart at equal covariates, or nothing."""
    if scorer is None:
        return ""
    design = scorer.fit.design
    sizes = Counter(case.group for case in compress(design.cases, design.comparable(groups)))
    if min(sizes[name] for name in groups) >= held_out.SMALLEST_GROUP and not design.entangled(*groups[:2]):
        return ""
    columns = listed(repr(one.name) for one in design.adjusted)
    return f"too few {design.model.noun}s of {listed(groups)} share their values of {columns}"


def scorer_notes(posteriors: Posteriors, scorer: Scorer | None) -> list[str]:
    if scorer is None:
        return []
    design, (reference, *patients) = scorer.fit.design, scored_groups(taking_part(posteriors, scorer))
    notes = [
        f"Not scored: {reason}." for name in patients if (reason := unscorable(scorer, [reference, name]))
    ]
    if design.adjusted:
        notes.append(
            f"Every rule allows for {listed(one.name for one in design.adjusted)}, and is scored on the "
            f"{posteriors.noun}s whose values both groups have."
        )
    if scorer.held_out is None and not scorer.fit.fault:
        notes.append(
            f"The cohort model is not used: one {posteriors.noun} weighs too much in it to be held out."
        )
    return notes


def diagnosis_notes(posteriors: Posteriors, scorer: Scorer | None = None, brief: bool = False) -> list[str]:
    names = scored_groups(posteriors)
    notes = [posteriors.reference_note(), *scorer_notes(posteriors, scorer)]
    if small := [name for name in posteriors.compared_groups() if name not in names]:
        notes.append(
            f"Left out, with fewer than {held_out.SMALLEST_GROUP} {posteriors.noun}s: {', '.join(small)}."
        )
    if posteriors.result and (reason := Measurements.of(posteriors.result).incomparable):
        notes.append(f"The raw measurements were not compared, as {reason}.")
    return [*notes, *cautions(posteriors, brief), DISCLAIMER]


def raw_features(posteriors: Posteriors) -> np.ndarray:
    """(cases, values), NaN where missing. There are none if they cannot be compared."""
    if posteriors.result is None or (data := Measurements.of(posteriors.result)).incomparable:
        return np.empty((len(posteriors.cases), 0))
    values = data.interpolated.reshape(len(data.series), -1)
    if any(output.logarithmic for output in data.model.outputs):
        return np.log1p(values)
    return data.series[0].transformed(values)


def held_out_table(posteriors: Posteriors, scorer: Scorer | None = None) -> pd.DataFrame:
    """A row for each patient group and classifier: AUC, sensitivity and specificity, with 95% intervals.

    The nearest-median rule also has the paper's in-sample scores (Table 3), and the parameter behind those.
    """
    posteriors = taking_part(posteriors, scorer)
    reference, *patients = scored_groups(posteriors)
    if not (scored := [group for group in patients if not unscorable(scorer, [reference, group])]):
        raise InputError(f"{unscorable(scorer, [reference, patients[0]])}. See --adjust none")
    raw = raw_features(posteriors)
    return pd.DataFrame(
        [row for group in scored for row in _score_pair(posteriors, scorer, raw, reference, group)]
    )


def _score_pair(
    posteriors: Posteriors, scorer: Scorer | None, raw: np.ndarray, reference: str, group: str
) -> Iterator[dict[str, object]]:
    pair = np.isin(posteriors.groups, [reference, group])
    ill = posteriors.groups[pair] == group
    training = held_out.training_sets(ill, generator("folds"))
    counted = scorer.fit.design.comparable([reference, group])[pair] if scorer else np.ones(len(ill), bool)

    def scored(name: str, scores: np.ndarray, held: np.ndarray) -> dict[str, object]:
        cells: dict[str, object] = {"group": group, "reference": reference, "classifier": name}
        for score, interval in held_out.performance(scores, ill, held & counted)._asdict().items():
            cells |= dict(zip((score, f"{score}_low", f"{score}_high"), interval, strict=True))
        return cells

    def row(
        name: str, classifier: held_out.Classifier, features: np.ndarray, logs: np.ndarray | None = None
    ) -> dict[str, object]:
        """The features marked in `logs` are adjusted in their logs."""
        if scorer is None or not scorer.fit.design.adjusted:
            return scored(name, classifier(features, ill, training), ~training)
        logs = np.zeros(features.shape[1], bool) if logs is None else logs
        columns = scorer.fit.design.layout.covariates[pair]
        own = classifiers.without_covariates(to_coordinates(features, logs), ill, training, columns)
        return scored(name, classifier(from_coordinates(own, logs), ill, training), ~training)

    candidates = _candidates(posteriors, group)
    maps = posteriors.maps[pair][:, candidates]
    chosen = candidates[classifiers.strongest_parameter(maps, ill, np.ones((1, len(ill)), dtype=bool))[0]]
    sensitivity, specificity = held_out.in_sample(classifiers.nearest_median, maps, ill)
    mark = " (uninformed)" if posteriors.vague(pair)[chosen] else ""
    yield row("nearest median", classifiers.nearest_median, maps, posteriors.logarithmic[candidates]) | {
        "parameter": posteriors.parameters[chosen] + mark,
        "sensitivity_in_sample": sensitivity,
        "specificity_in_sample": specificity,
    }
    source = "MAPs" if posteriors.are_maps else "posteriors"
    regression = partial(classifiers.logistic, variances=posteriors.variances[pair])
    yield row(f"logistic on {source}", regression, posteriors.means[pair])
    if (common := np.isfinite(raw[pair]).mean(axis=0) >= COMMON).any():
        yield row("logistic on raw measurements", classifiers.logistic, raw[pair][:, common])
    if scorer and scorer.held_out:
        codes = [scorer.fit.design.groups.index(name) for name in (group, reference)]
        own, rival = scorer.held_out.log_density[pair][:, codes].T
        cells = scored(COHORT_MODEL, (own - rival)[None], np.ones((1, len(ill)), bool))
        yield cells | dict(zip(("auc", "auc_low", "auc_high"), scorer.auc(*codes), strict=True))


def _candidates(posteriors: Posteriors, group: str) -> list[int]:
    """The columns that the nearest-median rule may choose from: all, unless the settings fix one."""
    fixed = {likeness(name): parameter for name, parameter in posteriors.diagnosis.parameters.items()}
    if likeness(group) in fixed:
        return [posteriors.parameters.index(fixed[likeness(group)])]
    return list(range(len(posteriors.parameters)))
