"""The app's start."""

from django.apps import AppConfig
from django.core import checks

from .. import _process
from .._native import Generator
from . import _checks, _json, _settings, _testing


class TickflakeConfig(AppConfig):
    name = "tickflake.django"
    label = "tickflake"

    def ready(self) -> None:
        _settings.hide_password()
        _settings.should_quote_ids()  # Refuses an invalid value at startup.
        # A call of `tickflake.configure()` wins.
        if _process.layout is None:
            _process.use(_make_generator, _settings.layout())
        checks.register(_checks.check_stores)
        checks.register(_checks.check_default_keys, checks.Tags.models)
        checks.register(_checks.check_generic_keys, checks.Tags.models)
        _testing.install()
        _json.install()


def _make_generator() -> Generator:
    return _testing.make_generator() or Generator(_settings.store(), **_settings.options())
