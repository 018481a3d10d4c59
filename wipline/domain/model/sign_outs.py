"""The record that a browser has signed out. A sign-in itself is stored only in its signed cookie."""

import secrets

from wipline.domain.core.ids import DAY, NO_WORKSPACE, Micros, id_at, wall_clock
from wipline.domain.core.rows import Row, table_of

SIGN_IN_LENGTH = 30 * DAY
"""How long a cookie lasts."""

EVERY_SIGN_IN = f"{NO_WORKSPACE}-f"
"""The id of the sign-out that a restore writes, which ends every sign-in that began before it."""


class SignOut(Row, frozen=True, kw_only=True):
    """The end of a sign-in, under the sign-in's id."""

    is_bulky = True
    ended_at: Micros

    def ends(self, sign_in_id: str) -> bool:
        is_earlier = sign_in_id < id_at(NO_WORKSPACE, self.ended_at)
        return self.id == sign_in_id or (self.id == EVERY_SIGN_IN and is_earlier)


sign_outs = table_of(SignOut, "sign_outs", "sign-in")


def new_sign_in_id() -> str:
    """Returns an id for one browser's sign-in. Such ids sort by when they were made."""
    return id_at(NO_WORKSPACE, wall_clock()) + secrets.token_hex(9)
