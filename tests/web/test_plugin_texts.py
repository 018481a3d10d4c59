"""The fields of plugins, in another language."""

from typing import Literal

import pytest
from playwright.async_api import expect
from pydantic import BaseModel, Field

from support.browser import DESK, Screen
from wipline.plugins.registry import Provided
from wipline.plugins.schedule import ScheduleWatcher
from wipline.web import plugin_texts


class Tides(BaseModel):
    sea_level: Literal["ebb", "flood"] = Field(description="Which tide.")


def test_each_new_text_of_a_built_in_plugin_is_asked_of_the_catalogues(monkeypatch):
    monkeypatch.setattr(ScheduleWatcher, "settings_type", Tides)

    assert {"Sea level", "Which tide.", "ebb", "flood"} <= {text for _, _, text, _ in plugin_texts.extract()}


def test_only_a_built_in_plugins_texts_are_translated_and_never_its_values(monkeypatch):
    class Foreign(ScheduleWatcher):
        pass

    monkeypatch.setattr(ScheduleWatcher, "settings_type", Tides)

    (ours,) = plugin_texts.settings_fields(str.upper, Provided(ScheduleWatcher()))
    (theirs,) = plugin_texts.settings_fields(str.upper, Provided(Foreign()))

    assert (ours.label, ours.help, ours.choices[0]) == ("SEA LEVEL", "WHICH TIDE.", ("ebb", "EBB"))
    assert (theirs.label, theirs.help, theirs.choices[0]) == ("Sea level", "Which tide.", ("ebb", "ebb"))


@pytest.mark.parametrize(
    ("where", "label"),
    [("watches?edit=new", "Ausgeschlossene Labels"), ("executors?edit=new", "Einrichtungsskript")],
)
async def test_a_german_form_has_its_plugins_fields_in_german(browser, board, where, label):
    screen = await Screen.new(browser, DESK, locale="de")
    await screen.sign_in(board.client)

    await screen.open(f"/workspaces/{board.id}/settings/{where}")

    await expect(screen.page.get_by_role("textbox", name=label)).to_be_visible()
