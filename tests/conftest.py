from contextlib import ExitStack, closing
from pathlib import Path

import hypothesis
import pytest
from playwright.sync_api import sync_playwright

from penchant.config import Config
from penchant.ranking.warming import warm_kernels
from penchant.store import schema
from tests.support import servers
from tests.support.deployment import ADMIN_KEY, Deployment
from tests.support.in_process import Api

hypothesis.settings.register_profile(
    "quick", derandomize=True, max_examples=60, deadline=None, database=None
)
hypothesis.settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption("--data", type=Path, help="the folder of public data sets, to test on them")
    parser.addoption("--forbid-skips", action="store_true", help="count a skipped test as failed")


def pytest_sessionstart(session):
    if not hasattr(session.config, "workerinput"):  # Once, so that no server's start waits for it.
        warm_kernels()


def pytest_collection_modifyitems(config, items):
    if config.getoption("data") is None:
        config.hook.pytest_deselected(items=[each for each in items if "data" in each.fixturenames])
        items[:] = [each for each in items if "data" not in each.fixturenames]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    if call.excinfo and call.excinfo.errisinstance(servers.NotInstalled):
        with pytest.raises(pytest.skip.Exception) as skipped:
            pytest.skip(str(call.excinfo.value))
        call.excinfo = skipped
    report = yield
    if report.skipped and item.config.getoption("forbid_skips"):
        report.outcome, report.longrepr = "failed", f"Skipped: {call.excinfo.value}"
    return report


@pytest.fixture
def data(request):
    return request.config.getoption("data").resolve()


@pytest.fixture(scope="session")
def postgres():
    server = servers.Postgres()
    yield server
    server.remove()


@pytest.fixture
def redis():
    server = servers.Redis()
    yield server
    server.stop()


@pytest.fixture
def page():
    chromium = servers.find_program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium).new_page()


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/penchant.db"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def config(tmp_path, database_url):
    return Config(
        home=tmp_path / "home", database_url=database_url, redis_url=None, admin_key=ADMIN_KEY
    )


@pytest.fixture
def database(config):
    with closing(schema.connect(config)) as database:
        schema.prepare(database)
        yield database


@pytest.fixture
def start_api(config):
    """Each call starts one more API on the same database, as another process would be."""
    with ExitStack() as stack:
        yield lambda **changes: stack.enter_context(Api(config.model_copy(update=changes)))


@pytest.fixture
def api(start_api):
    return start_api()


@pytest.fixture
def deployment(tmp_path, database_url):
    with Deployment(tmp_path, database_url=database_url) as deployment:
        yield deployment


@pytest.fixture
def embedded(tmp_path):
    """A deployment with every default."""
    with Deployment(tmp_path, admin_key=None, retrain_every=None) as deployment:
        yield deployment
