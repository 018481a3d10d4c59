import re

import pytest
from babel.messages.extract import extract_from_dir
from babel.messages.frontend import parse_mapping_cfg
from babel.messages.pofile import read_po
from jinja2 import nodes
from markupsafe import Markup
from playwright.async_api import expect

from support.board import step
from support.browser import Screen
from wipline.domain.core.refusals import Code
from wipline.domain.model.tasks import WaitReason
from wipline.domain.model.workflows import ActionKind
from wipline.web import words
from wipline.web.languages import CATALOGUES
from wipline.web.rendering import TEMPLATES, environment

PLACEHOLDER = re.compile(r"%\(\w+\)s|\{+\w+\}+|%")


@pytest.mark.parametrize("path", CATALOGUES.values(), ids=CATALOGUES)
def test_a_catalogue_has_exactly_the_boards_texts_with_their_placeholders(path):
    with path.with_name("babel.cfg").open() as mapping, path.open("rb") as source:
        used = {found[2] for found in extract_from_dir(TEMPLATES.parents[1], *parse_mapping_cfg(mapping))}
        translated = {message.id: message.string for message in read_po(source) if message.id}

    assert {text for text, translation in translated.items() if translation} == used
    for text, translation in translated.items():
        assert sorted(PLACEHOLDER.findall(translation)) == sorted(PLACEHOLDER.findall(text)), text


@pytest.mark.parametrize("name", environment("en").list_templates())
def test_a_template_has_no_text_of_its_own(name):
    parsed = environment("en").parse((TEMPLATES / name).read_text())
    markup = "".join(each.data for each in parsed.find_all(nodes.TemplateData))

    between_tags = re.sub(r'<[^>]*>|\sdata-(do|with)=["\']{2}|^data-do=""|Wipline', "", markup)
    labels = "".join(re.findall(r'\b(?:aria-label|title|placeholder|data-confirm)="([^"]*)"', markup))

    assert re.findall(r"[A-Za-z]+", between_tags + labels.replace("Wipline", "")) == []


def test_every_code_has_words():
    assert set(Code) <= words.FOR_SCRIPTS.keys()
    assert set(WaitReason) - words.WAITS.keys() == {WaitReason.STEP_FULL}
    assert set(ActionKind) - words.ACTIONS.keys() == {ActionKind.MOVE_TO_STEP, ActionKind.PLUGIN}


async def test_the_browsers_language_is_used_until_another_is_chosen(browser, device, board):
    await board.steps(step("Review", limit=1))
    await board.create(2)
    screen = await Screen.new(browser, device, locale="de-AT")
    await screen.sign_in(board.client)
    await screen.open("/")
    await expect(screen.page.get_by_text("Wartet auf Review")).to_be_visible()
    assert await screen.misfits() == []

    await screen.press(screen.button("Menü"))
    await screen.press(screen.button("English"))

    await expect(screen.page.get_by_text("Queued for Review")).to_be_visible()


def test_a_fact_is_escaped_even_after_the_same_text_was_filled_in_as_markup():
    template = environment("en").from_string('{{ _("Select %(title)s", title=title) }}')

    assert template.render(title=Markup("<b>")) == "Select <b>"
    assert template.render(title="<b>") == "Select &lt;b&gt;"
