import gc
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# No test is timed. On a fresh clone, the first text that Hypothesis draws waits for its table of Unicode.
UNTIMED = {"deadline": None, "suppress_health_check": [HealthCheck.too_slow]}
settings.register_profile("seeded", derandomize=True, max_examples=50, database=None, **UNTIMED)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The longest test comes first, or one worker would end long after the others."""
    items.sort(key=lambda item: item.path.name != "test_manual.py")


def pytest_collection_finish():
    """The libraries' many objects stay, so no collection needs to search them."""
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def emulator_cache(tmp_path_factory):
    """One folder for all tests, workers and their processes, which is not the user's own."""
    own = tmp_path_factory.getbasetemp()
    folder = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "emulators"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HPC_ABC_EMULATORS", str(folder))
        yield folder


@pytest.fixture(scope="session")
def reference():
    """The folder of other people's data and baselines, which is no part of this project."""
    folder = os.environ.get("HPC_ABC_REFERENCE")
    if not folder:
        pytest.skip("HPC_ABC_REFERENCE does not name the folder of reference data")
    return Path(folder).resolve()


@pytest.fixture
def brief_training(monkeypatch):
    """A fifth of each likelihood's training steps, for the tests that must pass with any network."""
    from hpc_abc.samplers.likelihood.network import train

    def briefly(x, values, recipe, rng):
        return train(x, values, recipe._replace(steps=recipe.steps // 5), rng)

    for module in ("members", "learning"):
        monkeypatch.setattr(f"hpc_abc.samplers.likelihood.{module}.train", briefly)


@pytest.fixture(scope="module", autouse=True)
def cohort_model(request):
    """A fit takes seconds, and ignores made-up posteriors. So only the modules that are marked get one."""
    from hpc_abc.running import asking

    with pytest.MonkeyPatch.context() as patch:
        if not request.node.get_closest_marker("cohort_model"):
            patch.setattr(asking, "obstacle", lambda result: "this test does without")
        yield
