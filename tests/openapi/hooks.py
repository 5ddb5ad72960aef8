"""Steers Schemathesis past what a schema cannot tell it."""

import schemathesis

SHORT = "100ms"


@schemathesis.hook
def before_call(context: schemathesis.HookContext, case: schemathesis.Case, kwargs: dict) -> None:
    """Keeps waits and streams short: their defaults are meant to outlast any test."""
    if case.path.endswith("/wait") and isinstance(case.query or {}, dict):
        case.query = {"timeout": SHORT, **(case.query or {})}
    if case.path.endswith("/keepalive") and not (isinstance(case.body, dict) and case.body.get("max")):
        case.query = {"max": SHORT, **(case.query or {})}
