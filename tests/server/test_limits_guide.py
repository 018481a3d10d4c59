"""docs/limits.md states the limits that the code applies."""

import re
from pathlib import Path

from wipline.cli.commands.servers import RATE_LIMIT
from wipline.domain.commands.watches import USUAL_NAME
from wipline.domain.core import limits
from wipline.domain.model.workflow_files.kandev import MOST_LISTED
from wipline.domain.model.workflow_files.nodes import MOST_NODES
from wipline.domain.operations.prompts import MOST_REPEATS
from wipline.http import limits as http_limits
from wipline.server.settings import Settings
from wipline.web.markdown import LONGEST_PARSED
from wipline.web.permissions import MOST_CHARACTERS, MOST_LINES

GUIDE = (Path(__file__).parents[2] / "docs" / "limits.md").read_text()
UNITS = {"": 1, "KB": 2**10, "MB": 2**20}

NAMES = vars(limits) | vars(http_limits)
CONSTANTS = {name: value for name, value in NAMES.items() if name.isupper() and name[0] != "_"}
ELSEWHERE = {
    "RATE": Settings.rate_limit,
    "USUAL_NAME": USUAL_NAME,
    "NODES": MOST_NODES,
    "UNSUPPORTED": MOST_LISTED,
    "REPEATS": MOST_REPEATS,
    "PARSED": LONGEST_PARSED,
    "ASKED": MOST_CHARACTERS,
    "ASKED_LINES": MOST_LINES,
}
NOT_SIZES_OF_A_REQUEST = {"ERROR", "POSITION", "SECONDS"}
ROWS = """
    RATE BURST_SECONDS SUBSCRIPTIONS SUBSCRIPTION_BYTES UNREAD_BYTES UNREAD_SECONDS
    SOCKET_OPERATIONS HEAD_BYTES HEADERS HEAD_SECONDS BODY_SECONDS
    PIPELINED_REQUESTS REQUEST_BYTES JSON_VALUES WEBHOOK_BYTES SMALL_REQUEST_BYTES SIGN_IN_SECONDS
    BYTES_AT_ONCE ANONYMOUS_BYTES_AT_ONCE DOCUMENT DOCUMENT_TOKENS DOCUMENT_OPERATIONS SELECTIONS ALIASES
    DEPTH COMPARISONS COST ANSWER_COST ANSWER_COST_AT_ONCE ANSWER_CHARACTERS PAGE BULK STEPS LIST QUEUE NAME
    USUAL_NAME TITLE EXTERNAL_ID URL COMMAND LONG_TEXT ATTACHMENTS ATTACHMENT_BYTES EDIT_SECONDS NODES
    UNSUPPORTED REPEATS PARSED ASKED ASKED_LINES
"""


def test_the_table_has_every_limit_with_its_value():
    stated = re.findall(r"^\| .+ \| ([\d,]+) ?(\w*) \| .+ \|$", GUIDE, re.MULTILINE)
    values = [int(number.replace(",", "")) * UNITS[unit] for number, unit in stated]

    assert dict(zip(ROWS.split(), values, strict=True)) == ELSEWHERE | {
        name: value for name, value in CONSTANTS.items() if name not in NOT_SIZES_OF_A_REQUEST
    }


def test_the_command_line_has_the_servers_default_rate():
    assert Settings.rate_limit == RATE_LIMIT
