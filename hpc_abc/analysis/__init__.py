"""From a `Result` of any model to tables. The commands print them and the page shows them, so the two agree.

Nothing here loads matplotlib, numba or MPI. A cohort that cannot answer a question raises InputError.
"""
