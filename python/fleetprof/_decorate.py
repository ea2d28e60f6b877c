"""What a Scope does as a decorator. Each wrapper is the same kind of function as the one that it wraps."""

from __future__ import annotations

import functools
import inspect
from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any

from fleetprof._native import Scope

Function = Callable[..., Any]


def decorate(scope: Scope, function: Function) -> Any:
    if isinstance(function, (staticmethod, classmethod)):
        return type(function)(decorate(scope, function.__func__))
    if inspect.isclass(function) or not callable(function):
        raise TypeError(f"a fleetprof scope decorates a function, not {function!r}")
    if inspect.iscoroutinefunction(function):
        wrap = _wrap_coroutine
    elif inspect.isasyncgenfunction(function):
        wrap = _wrap_async_generator
    elif inspect.isgeneratorfunction(function):
        wrap = _wrap_generator
    else:
        wrap = _wrap_function
    return functools.wraps(function)(wrap(scope, function))


def _wrap_function(scope: Scope, function: Function) -> Function:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        with scope._copy(False):
            return function(*args, **kwargs)

    return wrapper


# The rest are suspended while other code runs on their thread, so their ranges may overlap.


def _wrap_coroutine(scope: Scope, function: Function) -> Function:
    async def wrapper(*args: Any, **kwargs: Any) -> Any:
        with scope._copy(True):
            return await function(*args, **kwargs)

    return wrapper


def _wrap_generator(scope: Scope, function: Function) -> Function:
    def wrapper(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        with scope._copy(True):
            return (yield from function(*args, **kwargs))

    return wrapper


def _wrap_async_generator(scope: Scope, function: Function) -> Function:
    async def wrapper(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        # What `yield from` would do, if async generators had it.
        with scope._copy(True):
            inner = function(*args, **kwargs)
            resume = inner.asend(None)
            while True:
                try:
                    item = await resume
                except StopAsyncIteration:
                    return
                try:
                    resume = inner.asend((yield item))
                except GeneratorExit:
                    await inner.aclose()
                    raise
                except BaseException as error:
                    resume = inner.athrow(error)

    return wrapper
