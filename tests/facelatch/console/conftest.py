from contextlib import ExitStack

import pytest
from argon2 import PasswordHasher, profiles
from jinja2 import FileSystemBytecodeCache

from facelatch.console.accounts import Role
from facelatch.console.app import create_app
from facelatch.console.state import Console
from tests.consoles import User
from tests.desktops import Desktop, fit_made_up_faces

RULES = """timezone = "UTC"
[[allow]]
groups = ["staff", "guests"]
doors = ["*"]
"""


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setattr("training.train.fit_faces", fit_made_up_faces)
    site = Desktop(tmp_path / "site").hire("Ana", "Bob", "Cy")
    (site.people / "rules.toml").write_text(RULES)
    (site.people / "people.csv").write_text("name,groups\nAna,Staff\nBob,staff\nCy,guests\n")
    return site.train()


@pytest.fixture
def start(monkeypatch, tmp_path_factory):
    """start(site) runs a console on it, and returns its application."""
    hasher = PasswordHasher.from_parameters(profiles.CHEAPEST)
    monkeypatch.setattr("facelatch.console.accounts._HASHER", hasher)
    with ExitStack() as stack:

        def start(site, broker=None):
            app = create_app(stack.enter_context(Console(site.people, site.key, broker)))
            app.jinja_env.bytecode_cache = FileSystemBytecodeCache(tmp_path_factory.getbasetemp())
            return app

        yield start


@pytest.fixture
def app(start, site):
    return start(site)


@pytest.fixture
def admin(app):
    return User(app).join("owner")


@pytest.fixture
def receptionist(app):
    return User(app).join("desk", Role.RECEPTIONIST)
