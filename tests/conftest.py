import pytest
from threadpoolctl import threadpool_limits


@pytest.fixture(autouse=True, scope="session")
def one_thread():
    """The tests run in several processes, whose BLAS threads would only compete."""
    with threadpool_limits(1):
        yield
