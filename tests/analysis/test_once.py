import weakref

from support.studies import made_up_study

from hpc_abc.analysis.measurements import Measurements


def test_a_pass_is_kept_until_its_result_changes_or_goes():
    result = made_up_study({"a": 3}).with_()
    assert Measurements.of(result) is Measurements.of(result)
    result.popitem()
    assert len(Measurements.of(result).series) == 2
    kept = weakref.ref(Measurements.of(result))
    del result
    assert kept() is None
