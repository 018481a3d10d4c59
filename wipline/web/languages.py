"""Chooses a reader's language, and loads its translations.

English is the text in the sources that babel.cfg names. Each other language is a PO file.
"""

from functools import cache
from gettext import GNUTranslations, NullTranslations
from io import BytesIO
from pathlib import Path

from babel import Locale, negotiate_locale
from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po
from starlette.requests import Request

ENGLISH = "en"
CATALOGUES = {path.stem: path for path in sorted(Path(__file__).with_name("locales").glob("*.po"))}
LANGUAGES = [ENGLISH, *CATALOGUES]


def language_of(request: Request) -> str:
    # Browsers list languages from the most wanted down.
    accepted = [
        each.partition(";")[0].strip() for each in request.headers.get("accept-language", "").split(",")
    ]
    wanted = [request.cookies.get("wipline-language", ""), *accepted]
    return (negotiate_locale(wanted, LANGUAGES, sep="-") or ENGLISH).lower()


@cache
def own_names() -> dict[str, str]:
    """Returns each language's name in that language."""
    return {language: str(Locale(language).display_name) for language in LANGUAGES}


def translations(language: str) -> NullTranslations:
    if language == ENGLISH:
        return NullTranslations()
    compiled = BytesIO()
    with CATALOGUES[language].open("rb") as source:
        write_mo(compiled, read_po(source))
    compiled.seek(0)
    return GNUTranslations(compiled)
