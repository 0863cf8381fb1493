"""Runs a coroutine to its end from plain code, also where an event loop is running, as in a notebook."""

import asyncio
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from functools import wraps
from typing import Any, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")

try:
    from uvloop import run as _run
except ImportError:  # it only adds speed, and is not built for every system
    from asyncio import run as _run  # type: ignore[assignment]


def blocking(function: Callable[Arguments, Coroutine[Any, Any, Value]]) -> Callable[Arguments, Value]:
    @wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Value:
        work = function(*args, **kwargs)
        return _on_a_thread(work) if _loop_is_running() else _run(work)

    call.__name__ = call.__qualname__ = function.__name__.removeprefix("a")
    return call


def _loop_is_running() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


def _on_a_thread(work: Coroutine[Any, Any, Value]) -> Value:
    started: Future[asyncio.Task[Value]] = Future()

    async def main() -> Value:
        task = asyncio.create_task(work)
        started.set_result(task)
        return await task

    with ThreadPoolExecutor(1) as thread:
        outcome = thread.submit(lambda: _run(main()))
        try:
            return outcome.result()
        except KeyboardInterrupt:  # or it would go on spending behind the user's back
            task = started.result()
            if not task.done():
                task.get_loop().call_soon_threadsafe(task.cancel)
            raise
