"""How a server is set up."""

import ipaddress
from dataclasses import dataclass, field

from polypseg.errors import UsageError
from polypseg.inference.own_models import ModelForm

_SHORTEST_TOKEN = 16


@dataclass(frozen=True)
class Settings:
    """`models` are offered beside the shipped ones, and `form` describes those from elsewhere.

    `host_names` are further names by which clients may call.
    """

    host: str = "127.0.0.1"
    token: str | None = None
    host_names: tuple[str, ...] = ()
    models: tuple[str, ...] = ()
    form: ModelForm = field(default_factory=ModelForm)
    device: str = "auto"
    image_bytes: int = 50 * 10**6
    video_bytes: int = 4000 * 10**6
    # Requests and jobs that may be waiting or running at once; more get 429.
    image_queue: int = 32
    job_queue: int = 4
    job_seconds: float = 3600

    def __post_init__(self) -> None:
        if (self.host_names or not is_loopback(self.host)) and len(self.token or "") < _SHORTEST_TOKEN:
            raise UsageError(
                f"Serving beyond this machine needs a token of {_SHORTEST_TOKEN} characters or more in POLYPSEG_TOKEN."
            )


def address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def is_loopback(host: str) -> bool:
    number = address(host)
    return number.is_loopback if number else host == "localhost"
