"""Turns a template and its facts into HTML."""

from collections.abc import Callable, Iterable, Mapping
from datetime import timedelta
from functools import cache, lru_cache, partial
from pathlib import Path
from urllib.parse import quote, urlsplit

import jinja2
from babel import Locale, dates, numbers, units
from markupsafe import Markup, escape

from wipline.domain.core import limits
from wipline.domain.core.ids import SECOND, Micros, wall_clock
from wipline.domain.model.reviews import COMMENT_CHARACTERS
from wipline.domain.model.task_state import check_state_of, wait_reason_of
from wipline.domain.model.workflow_files.template_list import TEMPLATES as WORKFLOW_TEMPLATES
from wipline.web import (
    assets,
    diffs,
    forms,
    languages,
    markdown,
    patches,
    permissions,
    plugin_texts,
    transcripts,
    webhook_examples,
    words,
)

TEMPLATES = Path(__file__).with_name("templates")
REMEMBERED = 4096
"""How many results are kept of each function that depends only on its arguments."""
_UNITS = (("day", 86_400), ("hour", 3_600), ("minute", 60), ("second", 1))


def render(language: str, template: str, facts: Mapping[str, object]) -> str:
    return environment(language).get_template(template).render(facts)


@cache
def environment(language: str) -> jinja2.Environment:
    """Returns the Jinja environment for a language, with the board's filters and globals."""
    jinja = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        extensions=["jinja2.ext.i18n"],
        autoescape=True,
        auto_reload=False,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    catalogue, locale = languages.translations(language), Locale(language)
    jinja.install_gettext_translations(catalogue, newstyle=True)  # type: ignore[attr-defined]
    jinja.globals |= {
        "_": _translator(catalogue.gettext),
        "remembered": lru_cache(REMEMBERED, typed=True),
        "static": f"/static/{assets.version()}",
        "language": language,
        "languages": languages.own_names(),
        "limits": limits,
        "comment_characters": COMMENT_CHARACTERS,
        "words": words,
        "script_words": {key: catalogue.gettext(text) for key, text in words.FOR_SCRIPTS.items()},
        "templates": WORKFLOW_TEMPLATES.values(),
    }
    jinja.filters |= {
        "markdown": markdown.as_html,
        "plain": markdown.as_text,
        "named": _named,
        "wait_reason": wait_reason_of,
        "check_state": check_state_of,
        "translated": lambda texts: [(value, catalogue.gettext(text)) for value, text in texts.items()],
        "tool_details": transcripts.details_of,
        "request_in": permissions.request_in,
        "line_kind": diffs.kind_of,
        "diff_files": diffs.files_in,
        "visible": patches.visible,
        "editor_address": lambda folder: f"vscode://file{quote(folder, errors='surrogateescape')}",
        "schema_fields": forms.fields_of,
        "settings_fields": partial(plugin_texts.settings_fields, catalogue.gettext),
        "number": lru_cache(REMEMBERED)(partial(numbers.format_decimal, locale=locale)),
        "money": partial(_money, locale),
        "percent": partial(numbers.format_percent, locale=locale),
        "duration": partial(_duration, locale),
        "time_until": partial(_time_until, locale),
        "from_now": partial(_from_now, locale),
        "in_utc": partial(_in_utc, locale),
        "source_name": _source_name,
        "webhook_address": webhook_examples.address_of,
        "webhook_command": webhook_examples.command_for,
    }
    return jinja


def _translator(gettext: Callable[[str], str]) -> Callable[..., Markup]:
    """Returns the templates' `_`. It does what Jinja's does, without the three calls through the context."""

    # Typed, because Markup equals the text that must be escaped.
    @lru_cache(REMEMBERED, typed=True)
    def fill_in(text: str, /, **facts: object) -> Markup:
        return Markup(gettext(text) % {name: escape(fact) for name, fact in facts.items()})

    return fill_in


def _named(rows: Iterable[object], value: str = "id", text: str = "name") -> list[tuple[object, str]]:
    return [(getattr(row, value), getattr(row, text)) for row in rows]


def _money(locale: Locale, amount: float, currency: str) -> str:
    try:
        return numbers.format_currency(amount, currency, locale=locale)
    except ArithmeticError:
        # The amount is an agent's word, and can have more digits than a Decimal.
        return f"{amount:g} {currency}"


def _from_now(locale: Locale, moment: Micros) -> str:
    return dates.format_timedelta(
        timedelta(microseconds=moment - wall_clock()), add_direction=True, locale=locale
    )


def _in_utc(locale: Locale, moment: Micros) -> str:
    return dates.format_datetime(moment / SECOND, "long", locale=locale)


def _duration(locale: Locale, seconds: float) -> str:
    """Formats a duration more finely than Babel does, which would call both 50 and 80 minutes an hour."""
    unit, size = next((each for each in _UNITS if seconds >= 0.99 * each[1]), _UNITS[-1])
    amount = round(seconds / size, 1 if size > 60 and seconds < 10 * size else 0)
    return _amount_of(locale, amount, unit)


@lru_cache(REMEMBERED)
def _amount_of(locale: Locale, amount: float, unit: str) -> str:
    return units.format_unit(amount, f"duration-{unit}", "short", locale=locale)


def _time_until(locale: Locale, moment: Micros) -> str:
    """Formats the time until a moment as at least a minute, since that is how often a page is drawn again."""
    return _duration(locale, max(60, (moment - wall_clock()) / SECOND))


def _source_name(url: str) -> str:
    """Returns a URL's host, since that is what a reader should know before following a stranger's link."""
    try:
        return urlsplit(url).hostname or url
    except ValueError:
        return url
