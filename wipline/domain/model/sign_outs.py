"""The record that a browser has signed out. A sign-in itself is stored only in its signed cookie."""

import secrets

from wipline.domain.core.ids import DAY, NO_WORKSPACE, Micros, id_at
from wipline.domain.core.rows import Row, table_of

SIGN_IN_LENGTH = 30 * DAY
"""How long a cookie lasts."""

EVERY_SIGN_IN = f"{NO_WORKSPACE}-f"
"""The id of the sign-out that a restore writes, which ends every sign-in whose id does not name it."""


class SignOut(Row, frozen=True, kw_only=True):
    """The end of a sign-in, under the sign-in's id."""

    is_bulky = True
    ended_at: Micros

    def ends(self, sign_in_id: str) -> bool:
        if self.id == EVERY_SIGN_IN:
            return not sign_in_id.startswith(_prefix_after(self))
        return self.id == sign_in_id


sign_outs = table_of(SignOut, "sign_outs", "sign-in")


def new_sign_in_id(last_restore: SignOut | None = None) -> str:
    """Returns an id for one browser's sign-in. It names the last restore, so that no clocks are compared."""
    return _prefix_after(last_restore) + secrets.token_hex(9)


def _prefix_after(restore: SignOut | None) -> str:
    return id_at(NO_WORKSPACE, restore.ended_at if restore else 0)
