"""The page of a store from a user's own simulator."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from hpc_abc.analysis.fit import MISFIT, check_fit
from hpc_abc.files.stores.inference import Inference, Posterior, read_inference
from hpc_abc.report import pairs, style
from hpc_abc.report.blocks import Block, Note, Page, Plot, Section, Table
from hpc_abc.report.findings.calibration import calibrate
from hpc_abc.report.provenance import settings_section
from hpc_abc.report.ranks import calibration_section
from hpc_abc.wording import counted

MOST_DRAWN = 12  # data sets with figures of their own, and parameters in a pairs plot
MOST_OUTPUTS = 2_000  # in a figure; of more, evenly spaced ones


def estimates(inference: Inference) -> pd.DataFrame:
    """For each data set and parameter. `width` is that of the 90% interval, as a share of the prior's."""
    table = inference.summary()
    low, high = np.tile(np.quantile(inference.prior, [0.05, 0.95], axis=0), len(inference.posteriors))
    return table.assign(width=(table["95%"] - table["5%"]) / np.where(high > low, high - low, np.nan))


def _band(posterior: Posterior) -> np.ndarray:
    """(3, outputs): the 5%, 50% and 95% quantiles of the predictive draws that did not fail."""
    draws = posterior.predictive.reshape(len(posterior.predictive), posterior.observed.size)
    draws = draws[np.isfinite(draws[:, ~np.isnan(posterior.observed.ravel())]).all(axis=1)]
    with np.errstate(invalid="ignore"):
        return np.quantile(draws, [0.05, 0.5, 0.95], axis=0) if len(draws) else np.empty((3, 0))


def _covered(posterior: Posterior) -> float:
    low, _, high = _band(posterior)
    if not len(low):
        return np.nan
    observed = posterior.observed.ravel()
    return float(((low <= observed) & (observed <= high))[~np.isnan(observed)].mean())


def runs(inference: Inference) -> pd.DataFrame:
    rows = [
        (name, one.simulations, one.failures.total, one.record.distinct, one.record.stop, _covered(one))
        for name, one in inference.posteriors.items()
    ]
    return pd.DataFrame(rows, columns=["data set", "simulations", "failed", "distinct", "stop", "covered"])


def _fit_figure(posterior: Posterior) -> Figure:
    figure, panels = style.subplots(2, 1, 3.8, sharex=True)
    shown = np.arange(posterior.observed.size)[:: -(-posterior.observed.size // MOST_OUTPUTS)]
    (low, median, high), observed = _band(posterior)[:, shown], posterior.observed.ravel()[shown]
    half = np.where(high > low, (high - low) / 2, 1)
    for axes, centre, scale in zip(panels.flat, (0, median), (1, half), strict=True):
        ends = ((values - centre) / scale for values in (low, high))
        axes.vlines(shown + 1, *ends, color=style.BLUE, alpha=0.4, linewidth=min(6, 250 / len(shown)))
        style.dots(axes, shown + 1, (observed - centre) / scale, 1 + len(shown) // 20, color=style.ORANGE)
    panels[0, 0].set_ylabel("value")
    panels[1, 0].set(xlabel="output", ylabel="in half-widths of the band")
    panels[1, 0].xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
    return figure


def _data_set(name: str, posterior: Posterior) -> Section:
    samples, names = posterior.samples[:, :MOST_DRAWN], posterior.parameters[:MOST_DRAWN]
    caption = pairs.CAPTION + f" Only the first {MOST_DRAWN} are drawn." * (names != posterior.parameters)
    blocks: list[Block] = [Plot(f"posterior-{name}", caption, partial(pairs.pairs_figure, samples, names))]
    if _band(posterior).size:
        caption = (
            "The data (dots), and the middle 90% of fresh simulations from the posterior (bars). Below, the "
            "same with every bar scaled alike. Dots far outside speak against the model."
        )
        blocks.append(Plot(f"fit-{name}", caption, partial(_fit_figure, posterior)))
    return Section(name, blocks)


def _rechecked(inference: Inference) -> Inference:
    """With a warning for each misfit, which a store need not have recorded."""
    posteriors, any_order = dict(inference.posteriors), bool(inference.settings.get("distance"))
    for name, one in inference.posteriors.items():
        if (
            MISFIT not in one.warnings
            and check_fit(one.observed, one.predictive, any_order=any_order).doubtful
        ):
            posteriors[name] = replace(one, warnings=(MISFIT, *one.warnings))
    return replace(inference, posteriors=posteriors)


def _findings(inference: Inference) -> list[Block]:
    blocks: list[Block] = [Note("Caution:", text, "caution") for text in inference.warnings()]
    if not blocks:
        text = "No run showed a sign of trouble. To test the posteriors' claims, use `hpc-abc validate`."
        blocks.append(Note("No warnings.", text, "good"))
    return [*blocks, *(inference.learned.notes if inference.learned else ())]


def page(store: Path) -> Page:
    inference = read_inference(store)
    if inference.truth is None:
        inference = _rechecked(inference)
    samples, findings = inference.samples, _findings(inference)
    if inference.truth is None:
        caption = "“width” is that of the 90% interval over the prior's: near 1, the data say little."
        findings.append(Table("estimates", caption, estimates(inference)))
        drawn = list(inference.posteriors.items())[:MOST_DRAWN]
        sections = [_data_set(name, posterior) for name, posterior in drawn]
        if len(drawn) < len(samples.runs):
            findings.append(f"Only the first {MOST_DRAWN} data sets have figures.")
    else:
        calibration = calibrate(samples.parameters, inference.truth, samples.theta)
        findings = [Note("Calibration.", calibration.summary()), *findings[: len(inference.warnings())]]
        sections = [calibration_section(calibration)]
    caption = "“covered” is the share of the data within the middle 90% of the posterior's simulations."
    sections += [Section("Runs", [Table("runs", caption, runs(inference))]), settings_section(store)]
    subtitle = f"{counted(len(samples.runs), 'data set')}, {counted(samples.theta.shape[1], 'draw')} each"
    title = f"Inference with {inference.settings['simulator']}"
    synthetic = inference.truth is not None or bool(inference.settings.get("synthetic"))
    return Page(title, subtitle, [Section("Findings", findings), *sections], synthetic)
