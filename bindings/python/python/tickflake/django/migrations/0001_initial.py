"""Creates the pool, so that the wait for a new one starts before the first request."""

from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

from tickflake.django import _settings, _testing


def create_pool(_apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    if editor.connection.alias != _settings.alias():
        return
    if _testing.is_test_database(editor.connection):
        _testing.prepare_pool(editor.connection)
    # Even an empty database may stand in for a lost one, whose members still hold their leases.
    elif _settings.uses_a_database():
        _settings.pool(_settings.store()).create(_settings.layout())


class Migration(migrations.Migration):
    initial = True
    # The pool is made on a connection of its own.
    atomic = False
    # Going back leaves the pool, since other programs may be using it.
    operations = [migrations.RunPython(create_pool, migrations.RunPython.noop)]
