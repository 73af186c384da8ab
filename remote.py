"""The classes that travel with a checkpoint as remote code.

transformers imports each file that a config names in a package of its own. They all name this one, so that the model,
its processor and its pipelines share one copy of each class.
"""

from .configuration import Bert2TransConfig, DrlChatConfig
from .modeling_bert2trans import Bert2TransModel
from .modeling_drlchat import DrlChatModel
from .pipeline_ask import AskPipeline
from .pipeline_chat import ChatPipeline
from .pipeline_document import DocumentChatPipeline
from .pipeline_turn import NextTurnPipeline
from .processing import NextTurnProcessor

__all__ = ["PIPELINES", "Bert2TransConfig", "Bert2TransModel", "DrlChatConfig", "DrlChatModel", "NextTurnProcessor"]

PIPELINES = {each.TASK: each for each in (AskPipeline, ChatPipeline, DocumentChatPipeline, NextTurnPipeline)}
