from hpc_abc.cli.options import EstimatesArgument, ReferenceOption
from hpc_abc.cli.output import Format, FormatOption, note, print_table


def command(
    source: EstimatesArgument,
    reference: ReferenceOption = None,
    format: FormatOption = Format.table,
) -> None:
    """Test which parameters differ between the groups, and estimate by how much.

    H, p and p_adjusted are the Kruskal-Wallis test on the MAPs. p_posterior uses each case's whole
    posterior. In `a vs b`, the effect is that of a against b, with its 95% interval.
    """
    from hpc_abc.analysis.cautions import cautions
    from hpc_abc.analysis.comparisons import ORDER, group_tests, is_notable
    from hpc_abc.running.reading import read_posteriors

    posteriors = read_posteriors(source).against(reference)
    table = group_tests(posteriors)
    print_table(table, format)
    if unlabelled := (posteriors.groups == "").sum():
        note(f"{posteriors.noun.capitalize()}s left out for having no group: {unlabelled}.")
    note(ORDER, posteriors.reference_note(), *cautions(posteriors))
    if result := posteriors.result:
        for parameter in table["parameter"][is_notable(table) | table["discriminates"]].unique():
            if rivals := result.model.rivals_of_difference(result, parameter):
                note(rivals)
