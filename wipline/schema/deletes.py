"""Defines the GraphQL types that say what a delete would affect, and what it has left."""

import strawberry
from strawberry import ID

from wipline.schema.fields import field


@strawberry.type(description="Things that depend on another in the same way.")
class Dependents:
    message: str = field("A sentence that names them, and says what to do or what the delete does to them.")
    blocks: bool = field("Whether the delete is refused for them.")


@strawberry.type(description="The folder of a deleted task. It is listed until it is removed or forgotten.")
class KeptFolder:
    id: ID = field("The id that its task had.")
    folder: str = field("Its path on its host.")
    host: str | None = field("Its host's name.")
    kept_because: str | None = field("Why it was not removed. Null until its host has tried.")
    is_being_removed: bool = field("Whether its host is online, and has yet to finish the clean-up.")
