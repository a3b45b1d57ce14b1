from hpc_abc.cli.options import EstimatesArgument, ReferenceOption
from hpc_abc.cli.output import Format, FormatOption, note, print_table


def command(
    source: EstimatesArgument,
    reference: ReferenceOption = None,
    format: FormatOption = Format.table,
) -> None:
    """Test which parameters differ between the groups, and estimate by how much.

    H, p and p_adjusted are the Kruskal-Wallis test on the MAPs. p_posterior uses each donor's whole
    posterior. In `a vs b`, the effect is that of a against b, with its 95% interval.
    """
    from hpc_abc.report.findings.checks import cautions
    from hpc_abc.report.findings.groups import ORDER, group_tests, is_notable
    from hpc_abc.report.findings.lookalikes import difference_doubt
    from hpc_abc.report.findings.posteriors import read_posteriors

    posteriors = read_posteriors(source).against(reference)
    table = group_tests(posteriors)
    print_table(table, format)
    if unlabelled := (posteriors.groups == "").sum():
        note(f"Donors left out for having no group: {unlabelled}.")
    note(ORDER, posteriors.reference_note(), *cautions(posteriors))
    if posteriors.study is not None:
        for parameter in table["parameter"][is_notable(table) | table["discriminates"]].unique():
            if doubt := difference_doubt(posteriors.study, parameter):
                note(doubt)
