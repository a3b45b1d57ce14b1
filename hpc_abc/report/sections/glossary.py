"""What the names and terms on the page mean."""

from hpc_abc.analysis.groups import BORDERLINE
from hpc_abc.report.blocks import Glossary, Section
from hpc_abc.report.sections.phrases import capitalised, sentence
from hpc_abc.report.sections.tables import MOST_ROWS, Tables


def glossary_section(tables: Tables) -> Section:
    model, noun, terms = tables.model, tables.model.noun, {}
    for one in (*model.outputs, *tables.estimated[:MOST_ROWS]):
        if one.meaning:  # a bare name may be any word, and would be linked wherever that stands
            terms[one.name] = capitalised(one.meaning) + (f", in {one.unit}." if one.unit else ".")
            terms[one.name] += f" Its prior: {model.prior_text(one.name)}." if one.name in model.names else ""
    terms |= {name: sentence(meaning) for name, meaning in model.terms.items()}
    terms |= {
        "parameter": "A quantity of the model that is not measured, but estimated from the measurements.",
        "prior": "The values that a parameter was allowed before the data were seen.",
        "posterior": f"The values of the parameters that still agree with a {noun}'s measurements.",
        "MAP": "The likeliest values in a posterior.",
        "95% interval": "A range that should hold the true value 95 times in 100, if the model is right.",
    }
    if len(tables.groups) > 1:
        terms |= {
            "adjusted p": (
                "How easily chance alone gives so large a difference, allowing for the number of "
                f"comparisons. Below {BORDERLINE[0]} it is a finding, and up to {BORDERLINE[1]} borderline."
            ),
            "cohort model": (
                f"A model of all {noun}s at once. It learns each group's typical values, the spread between "
                f"{noun}s and the noise of the measurements."
            ),
            "AUC": f"The chance that a test ranks one {noun} of each group correctly. A coin has 0.5.",
        }
    return Section("Terms", [Glossary(terms)])
