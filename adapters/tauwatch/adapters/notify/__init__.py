"""Mail, chat and webhooks, through Apprise."""

from tauwatch.adapters.notify.endpoint import Endpoint, PartlySent, SendError
from tauwatch.adapters.notify.message import LISTED, Message, Notice, compose
from tauwatch.adapters.notify.settings import NotifySettings

__all__ = [
    "LISTED",
    "Endpoint",
    "Message",
    "Notice",
    "NotifySettings",
    "PartlySent",
    "SendError",
    "compose",
]
