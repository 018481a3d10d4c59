import asyncio
from contextlib import aclosing

from wipline.domain.core.events import Change, Event, EventKind, Notice
from wipline.runtime.feeds import FOLLOWERS_PER_MILLISECOND, Feeds

BURST = 10


class EmptyLog:
    async def read(self, *_):
        return []


async def test_a_crowd_gets_the_first_of_a_burst_at_once_and_the_rest_in_fewer_pages():
    feeds = Feeds(EmptyLog())

    async def follow():
        pages = []
        async with aclosing(feeds.follow("workspace", 0, 0)) as following:
            async for page in following:
                pages += [[event.number for event in page]] if page else []
                if page and page[-1].number == BURST:
                    break
        return pages

    loop = asyncio.get_running_loop()
    crowd = asyncio.gather(*(follow() for _ in range(50 * FOLLOWERS_PER_MILLISECOND)))
    await asyncio.sleep(0)

    def commit(number):
        event = Event("workspace", number, 0, Change(kind=EventKind.TASK_UPDATED))
        feeds.on_notice(Notice("workspace", frozenset(), (event,)))
        if number < BURST:
            loop.call_soon(commit, number + 1)

    commit(1)

    for pages in await asyncio.wait_for(crowd, 30):
        assert pages[0] == [1]
        assert [number for page in pages for number in page] == list(range(1, BURST + 1))
        assert len(pages) < BURST
