"""From a study and a table of new donors to a verdict on each."""

import pandas as pd

from hpc_abc.errors import InputError
from hpc_abc.files.tables.donors import Cohort
from hpc_abc.parallel.pool import Pool
from hpc_abc.report.findings.diagnosis import scored_groups
from hpc_abc.report.findings.posteriors import Posteriors
from hpc_abc.report.findings.verdicts import verdict_table
from hpc_abc.running.resumable import Session
from hpc_abc.workflows.study.run import check_size, infer_donors


def diagnose(pool: Pool, known: Posteriors, cohort: Cohort) -> pd.DataFrame:
    """Infer the new donors with the study's own settings and summaries. Their groups are not used."""
    if (study := known.study) is None:
        raise InputError(
            "a verdict needs a study's store: a table of estimates lacks the settings to infer with"
        )
    scored_groups(known)  # refuses a study with nothing to learn from, before any simulation
    check_size(study.settings, len(cohort.donors), len(cohort.times))
    with Session(pool, None, {}) as session:
        return verdict_table(known, infer_donors(session, study.settings, cohort, study.learned))
