"""Carries out a plan, by blocking or by awaiting."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar, cast

import httpx

from ._session import Plan, Reply

T = TypeVar("T")


def run(plan: Plan[T], send: Callable[[httpx.Request], httpx.Response]) -> T:
    reply: Reply | None = None
    while True:
        try:
            step = plan.send(reply)
        except StopIteration as done:
            return cast(T, done.value)
        if isinstance(step, httpx.Request):
            try:
                reply = send(step)
            except httpx.RequestError as error:
                reply = error
        else:
            time.sleep(step)


async def run_async(plan: Plan[T], send: Callable[[httpx.Request], Awaitable[httpx.Response]]) -> T:
    reply: Reply | None = None
    while True:
        try:
            step = plan.send(reply)
        except StopIteration as done:
            return cast(T, done.value)
        if isinstance(step, httpx.Request):
            try:
                reply = await send(step)
            except httpx.RequestError as error:
                reply = error
        else:
            await asyncio.sleep(step)
