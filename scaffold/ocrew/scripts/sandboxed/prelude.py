"""Runs before every script. Monty has no `callable` or `inspect`, so values are told by their type's name."""

import asyncio as _asyncio


async def agent(role, prompt, schema=None, tier=None, paths=None):
    # Unlike the host's own function, this one starts only once it is awaited, which `at_once` relies on.
    return await _start_agent(role, prompt, schema, tier, paths)


async def _settled(value):
    if type(value).__name__ == "function":
        value = value()
    if type(value).__name__ == "coroutine":
        return await value
    return value


async def parallel(calls, at_once=None):
    results = list(calls)
    places = list(reversed(range(len(results))))

    async def work():
        while places:
            place = places.pop()
            results[place] = await _settled(results[place])

    workers = len(results) if at_once is None else max(1, min(at_once, len(results)))
    await _asyncio.gather(*[work() for _ in range(workers)])
    return results


async def pipeline(items, *stages, at_once=None):
    async def through(item):
        for stage in stages:
            item = await _settled(stage(item))
            if item is None:
                break
        return item

    return await parallel([through(item) for item in items], at_once)
