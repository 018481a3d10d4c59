import asyncio

PATIENCE_SECONDS = 180


class Stalled(Exception):
    """Something that had to happen did not."""


async def until(condition, what, every=0.02):
    try:
        async with asyncio.timeout(PATIENCE_SECONDS):
            while not (found := condition()):
                await asyncio.sleep(every)
    except TimeoutError:
        raise Stalled(f"Waited {PATIENCE_SECONDS} s for {what}.") from None
    return found
