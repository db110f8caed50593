import pytest

from parsimo import PartlyLinearAFT
from parsimo.datasets.survival import make_survival


@pytest.fixture(scope="session")
def cohort():
    return make_survival(200, 40)


@pytest.fixture(scope="session")
def model(cohort):
    return PartlyLinearAFT(cohort.clinical).fit(cohort.X, cohort.y)


@pytest.fixture(scope="session")
def fresh():
    return make_survival(3000, 40, random_state=1)
