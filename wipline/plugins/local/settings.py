"""The settings of the `local` executor."""

from typing import Annotated

from pydantic import BaseModel, Field

Argument = Annotated[str, Field(pattern=r"^[^\x00]*$")]


class LocalSettings(BaseModel, frozen=True):
    wrapper: list[Argument] = Field(
        default=[],
        description=(
            "A command that runs the agent's, such as ssh or docker run. {{command}} and {{folder}} are "
            "filled in, and are shell-quoted inside a longer argument. With no {{command}}, it comes last."
        ),
    )
    setup_script: str = Field(
        default="",
        description="Run by bash -e, or else sh -e, in each new folder, through the wrapper.",
    )
