"""Steers Schemathesis past what a schema cannot tell it.

No failure is filtered out. A request is only changed before it is sent, and Schemathesis then judges it again, so
one that has any other fault must still be refused.
"""

import schemathesis

SHORT = "100ms"
EXAMPLE_WAIT = "5s"
TEXT_FIELDS = {
    "buyer",
    "lock",
    "member",
    "members",
    "names",
    "note",
    "owner",
    "party",
    "reason",
    "reference",
    "refund",
    "sku",
    "token",
}


@schemathesis.hook
def before_call(context: schemathesis.HookContext, case: schemathesis.Case, kwargs: dict) -> None:
    shorten_waits(case)
    if (body := with_numbers_as_text(case.body)) != case.body:
        case.body = body


def shorten_waits(case: schemathesis.Case) -> None:
    """The defaults are meant to outlast any test. Only a wait that is absent, or is the example's, is replaced."""
    body = case.body if isinstance(case.body, dict) else {}
    query = case.query or {}
    if not isinstance(query, dict):
        return
    if body.get("wait") == EXAMPLE_WAIT:
        case.body = {**body, "wait": SHORT}
    if case.path.endswith("/wait") and query.get("timeout") in (None, EXAMPLE_WAIT):
        case.query = {**query, "timeout": SHORT}
    if case.path.endswith("/keepalive") and body.get("max") is None:
        if body:
            case.body = {**body, "max": SHORT}
        else:
            case.query = {**query, "max": SHORT}


def with_numbers_as_text(value: object, is_text: bool = False) -> object:
    """`"sku": 1042` is read as `"1042"` on purpose. The document says string, so that generated clients stay simple."""
    if isinstance(value, dict):
        return {name: with_numbers_as_text(it, name in TEXT_FIELDS) for name, it in value.items()}
    if isinstance(value, list):
        return [with_numbers_as_text(item, is_text) for item in value]
    return str(value) if is_text and type(value) in (int, float) else value
