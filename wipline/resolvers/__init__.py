"""Builds the GraphQL schema from its root fields, which only translate to and from the domain's commands."""

import strawberry
from strawberry.schema.config import StrawberryConfig

from wipline.resolvers.access import AccessMutations
from wipline.resolvers.first_boards import FirstBoardMutations
from wipline.resolvers.listeners import ListenerMutations
from wipline.resolvers.queries import Query
from wipline.resolvers.reviews import ReviewMutations
from wipline.resolvers.sessions import SessionMutations
from wipline.resolvers.subscriptions import Subscription
from wipline.resolvers.tasks import TaskMutations
from wipline.resolvers.watches import WatchMutations
from wipline.resolvers.workflow_files import WorkflowFileMutations
from wipline.resolvers.workflows import WorkflowMutations
from wipline.resolvers.workplaces import WorkplaceMutations
from wipline.schema.events import EVENT_TYPES
from wipline.schema.scalars import SCALARS


@strawberry.type(description="Each is one transaction, together with every promotion that it causes.")
class Mutation(
    WatchMutations,
    ListenerMutations,
    WorkplaceMutations,
    SessionMutations,
    ReviewMutations,
    TaskMutations,
    WorkflowMutations,
    WorkflowFileMutations,
    FirstBoardMutations,
    AccessMutations,
):
    pass


schema = strawberry.Schema(
    Query, Mutation, Subscription, types=EVENT_TYPES.values(), config=StrawberryConfig(scalar_map=SCALARS)
)
