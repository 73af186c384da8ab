"""DRL-Chat's BERT2BERT policy (Tran and Le 2023, doi 10.3390/app13085041, eq. 1-4).

It is built from the same layers as BERT2Trans, and differs in its head: the next piece comes from the decoder's state,
where BERT2Trans takes it from attention over the source. Copying and the shortlist are additions that `DrlChatConfig`
turns on. The paper's second stage is `trainers.self_play`.
"""

from .configuration import DrlChatConfig
from .modeling_bert2trans import Bert2TransModel


class DrlChatModel(Bert2TransModel):
    """Writes a reply from the newest turns of a conversation. Its inputs come from `NextTurnProcessor`."""

    config: DrlChatConfig
    base_model_prefix = "drlchat"

    def output_reads(self) -> list[str]:
        return ["attended", "state"] if self.config.use_copy else ["state"]
