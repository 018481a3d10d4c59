"""Inputs that are nearly right, since those get furthest. `FUZZ=100` makes 100 times as many, at random."""

import asyncio
import json
import os

from hypothesis import HealthCheck, given, settings, strategies as st

from wipline.domain.core import limits

_FACTOR = int(os.environ.get("FUZZ", "0"))

# Among them are digits that are not ASCII, and letters whose other case is ASCII or is longer.
AWKWARD = [*' \0\n\r\ud800\u0663\xb2\u0130\u017f%\\"', "", "9" * 5_000, "-1", "1e999"]
TEXT = st.sampled_from(AWKWARD) | st.text(max_size=12)
NUMBER = st.sampled_from([0, -1, 2**31, 2**63, 10**400, 1e308, 0.5]) | st.integers(-5, limits.PAGE + 5)
JSON = st.recursive(
    st.none() | st.booleans() | NUMBER | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=5,
)


def fuzz(*strategies, examples=100):
    chosen = settings(
        max_examples=examples * (_FACTOR or 1),
        derandomize=not _FACTOR,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    return lambda test: chosen(given(*strategies)(test))


async def fuzz_a_server(check, *strategies, examples=100):
    """Hypothesis runs in a thread, so that one server on the test's event loop takes every example."""
    loop = asyncio.get_running_loop()

    @fuzz(st.tuples(*strategies), examples=examples)
    def each(example):
        asyncio.run_coroutine_threadsafe(check(*example), loop).result()

    await asyncio.to_thread(each)


def made_of(*pieces, most=12):
    return st.lists(st.sampled_from(pieces) | TEXT, max_size=most).map("".join)


@st.composite
def edited(draw, *texts, pieces=()):
    """One of the texts, with up to three stretches replaced."""
    text = draw(st.sampled_from(texts))
    for _ in range(draw(st.integers(0, 3))):
        start = draw(st.integers(0, len(text)))
        new = draw(st.sampled_from(pieces) | TEXT if pieces else TEXT)
        text = text[:start] + new + text[start + draw(st.integers(0, 8)) :]
    return text


@st.composite
def altered(draw, *values):
    """One of the JSON values, with up to two parts replaced or removed."""
    root = [json.loads(json.dumps(draw(st.sampled_from(values))))]
    for _ in range(draw(st.integers(0, 2))):
        parent, key = draw(st.sampled_from(list(_places_in(root))))
        if isinstance(parent, dict) and draw(st.integers(0, 4)) == 0:
            del parent[key]
        else:
            parent[key] = draw(JSON)
    return root[0]


def _places_in(value):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield from _places_in(value[key])
        yield value, key


def as_bytes(text):
    return text.encode(errors="surrogatepass")


def as_unicode(text):
    return as_bytes(text).decode(errors="replace")


def written(values):
    """As JSON, which is sometimes broken too."""
    texts = values.map(json.dumps)
    return st.one_of(texts, texts, texts.flatmap(edited)).map(as_bytes)
