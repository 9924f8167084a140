"""Which fields of a message may never be printed, logged or recorded."""

import re

HIDDEN = "[hidden]"
_SECRET_FIELDS = "auth_bytes", "salt", "salted_password", "server_key", "stored_key"
_SECRET_SETTING = r"(?i)pass(word|phrase)|secret|jaas|store\.(key|certificate)"


def shown(structure: object, field: str) -> object:
    """The value of a field, unless it is a credential, or the value of a setting that holds one."""
    value = getattr(structure, field)
    is_secret = field in _SECRET_FIELDS or (
        field == "value" and re.search(_SECRET_SETTING, getattr(structure, "name", ""))
    )
    return HIDDEN if value and is_secret else value
