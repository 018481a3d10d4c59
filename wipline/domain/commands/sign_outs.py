"""Signs a browser out."""

from wipline.domain.core.command import Command
from wipline.domain.core.events import Topic
from wipline.domain.core.ids import DAY
from wipline.domain.core.transaction import Transaction
from wipline.domain.model.sign_outs import EVERY_SIGN_IN, SIGN_IN_LENGTH, SignOut, sign_outs


class EndSignIn(Command[None], frozen=True):
    """Makes every server refuse a sign-in's cookie, and end its subscriptions."""

    id: str

    def authorize(self, tx: Transaction) -> None:
        """Lets the server sign out whoever has shown it the cookie. No workspace has a say in that."""

    def run(self, tx: Transaction) -> None:
        now = tx.now()
        # Their cookies have expired by every server's clock.
        are_spent = sign_outs.c.ended_at < now - SIGN_IN_LENGTH - DAY
        tx.execute(sign_outs.delete().where(are_spent, sign_outs.c.id != EVERY_SIGN_IN))
        tx.put(SignOut(id=self.id, ended_at=now))
        tx.wake(Topic.TOKENS)
