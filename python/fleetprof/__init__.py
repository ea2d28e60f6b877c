"""Annotates a Python program for fleetprof, and controls the agent from inside it. Importing it loads the agent.

    import fleetprof

    with fleetprof.profile("logs"):
        with fleetprof.scope("decode", batch=8):
            ...

Any thread may call anything here. While nothing records, annotations do nothing.

`fleetprof.capture("k8s:prod/app=llm", "logs", duration=2)` records other processes.
"""

from fleetprof._agent import version as __version__
from fleetprof._native import (
    Scope,
    async_scope,
    counter,
    flow_in,
    flow_out,
    instant,
    recording,
    scope,
    session_active,
    set_label,
    step,
    trigger,
)
from fleetprof._session import BusyError, Error, NoSessionError, OptionError, Profile, profile, save, start, stop

# A server that only annotates does not pay for importing the client, nor for `typing`.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from fleetprof._client import capture, collect, processes
    from fleetprof._results import CaptureError, CaptureWarning, Clock, Identity, Process, Result, Run
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'fleetprof' has no attribute {name!r}")
        from fleetprof import _client

        return getattr(_client, name)


__all__ = [
    "BusyError",
    "CaptureError",
    "CaptureWarning",
    "Clock",
    "Error",
    "Identity",
    "NoSessionError",
    "OptionError",
    "Process",
    "Profile",
    "Result",
    "Run",
    "Scope",
    "__version__",
    "async_scope",
    "capture",
    "collect",
    "counter",
    "flow_in",
    "flow_out",
    "instant",
    "processes",
    "profile",
    "recording",
    "save",
    "scope",
    "session_active",
    "set_label",
    "start",
    "step",
    "stop",
    "trigger",
]
