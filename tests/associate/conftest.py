import pytest

import parsimo as pm


@pytest.fixture(scope="session")
def cohort():
    """600 people to fit and 600 to test on. Diagnosis C has no association."""
    return pm.datasets.make_association(1200, 220, 20, correlation=(0.8, 0.8, 0.0))


@pytest.fixture(scope="session")
def X(cohort):
    return cohort.X[:600]


@pytest.fixture(scope="session")
def y(cohort):
    return cohort.y[:600]


@pytest.fixture(scope="session")
def model(X, y):
    return pm.MultiTaskSCCA("diagnosis").fit(X, y)
