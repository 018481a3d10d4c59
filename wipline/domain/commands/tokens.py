"""Makes and revokes tokens. Only a hash of each secret is stored."""

from wipline.domain.core.actors import Role, Token, hash_of, new_secret
from wipline.domain.core.command import UNSET, Command, Unset
from wipline.domain.core.events import Topic
from wipline.domain.core.limits import check_name
from wipline.domain.core.rows import replace
from wipline.domain.core.transaction import Transaction
from wipline.domain.operations import reviews


class CreateToken(Command[tuple[Token, str]], frozen=True):
    workspace_id: str
    name: str
    role: Role
    task_id: str | None = None

    def run(self, tx: Transaction) -> tuple[Token, str]:
        secret = new_secret()
        token = Token(
            id=tx.new_id(),
            workspace_id=tx.workspace_id,
            name=check_name(self.name),
            role=self.role,
            secret_hash=hash_of(secret),
            created_at=tx.now(),
            task_id=self.task_id,
        )
        return tx.put(token), secret


class UpdateToken(Command[Token], frozen=True):
    about = Token
    id: str
    name: str | Unset = UNSET
    role: Role | Unset = UNSET

    def run(self, tx: Transaction) -> Token:
        token = replace(tx.get(Token, self.id), **self.given("name", "role"))
        if token.task_id:
            raise self.not_found_refusal()
        tx.wake(Topic.TOKENS)
        return tx.put(replace(token, name=check_name(token.name)))


class RevokeToken(Command[None], frozen=True):
    about = Token
    id: str

    def run(self, tx: Transaction) -> None:
        token = tx.get(Token, self.id)
        if token.task_id:
            raise self.not_found_refusal()
        reviews.erase_of_reviewer(tx, token.id)
        tx.delete(token)
        tx.wake(Topic.TOKENS)
