"""tickflake for Django: one app and one field.

INSTALLED_APPS += ["tickflake.django"]
DEFAULT_AUTO_FIELD = "tickflake.django.TickflakeField"
"""

from . import _insert, _schemas, _takeover
from ._field import TickflakeField
from ._json import JSONEncoder, quote_ids_exempt

__all__ = ["JSONEncoder", "TickflakeField", "quote_ids_exempt"]

# Here rather than in the app's `ready()`, since the field needs them as soon as a model has it.
_insert.install()
_schemas.install()
_takeover.install()
