"""These tests run on an installed wheel and JAR. scripts/test_bindings.sh makes them."""

import os
import pathlib

import pytest
from examples import make_project


@pytest.fixture(scope="session")
def prefix():
    return pathlib.Path(os.environ["PARE_PREFIX"])


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    return make_project(tmp_path_factory.mktemp("project"))
