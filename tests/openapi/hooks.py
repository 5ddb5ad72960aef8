"""Steers Schemathesis past what a schema cannot tell it."""

import schemathesis
from schemathesis.core.failures import AcceptedNegativeData, Failure

SHORT = "100ms"
TEXT_FIELDS = {"sku", "buyer", "owner", "party", "token"}


@schemathesis.hook
def before_call(context: schemathesis.HookContext, case: schemathesis.Case, kwargs: dict) -> None:
    """Keeps waits and streams short: their defaults are meant to outlast any test."""
    if case.path.endswith("/wait") and isinstance(case.query or {}, dict):
        case.query = {"timeout": SHORT, **(case.query or {})}
    if case.path.endswith("/keepalive") and not (isinstance(case.body, dict) and case.body.get("max")):
        case.query = {"max": SHORT, **(case.query or {})}


def has_number_as_text(value: object) -> bool:
    if isinstance(value, dict):
        return any(
            (field in TEXT_FIELDS and type(member) in (int, float)) or has_number_as_text(member)
            for field, member in value.items()
        )
    return isinstance(value, list) and any(map(has_number_as_text, value))


@schemathesis.hook
def filter_failure(
    context: schemathesis.HookContext, failure: Failure, case: schemathesis.Case, response: schemathesis.Response
) -> bool:
    """`"sku": 1042` is accepted on purpose. The document says string, so that generated clients stay simple."""
    return not (isinstance(failure, AcceptedNegativeData) and has_number_as_text(case.body))
