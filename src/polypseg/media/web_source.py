"""Video over HTTP, fetched here because FFmpeg takes a clean close for an error, and a broken chunk for the end."""

import http.client
import urllib.error
import urllib.request
from urllib.parse import unquote, urljoin, urlsplit

from polypseg.errors import PolypsegError

_START_BYTES = 2048
_LONGEST_PLAYLIST = 2**24


def is_web(source: object) -> bool:
    return isinstance(source, str) and source.lower().startswith(("http://", "https://"))


class WebSource:
    """The body of one response, as a file that can only be read forwards.

    Reading never raises: a body that breaks off simply ends, and `failure` then says why.
    """

    def __init__(self, url: str, timeout: float) -> None:
        self.url, self._timeout = url, timeout
        self.failure: str | None = None
        self.received, self._latest = 0, b""
        try:
            self._response = _request(url, timeout)
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise PolypsegError(self._cause(error)) from None
        self._has_length = self._response.length is not None
        self.start = b""
        while len(self.start) < _START_BYTES and (more := self._receive(_START_BYTES)):
            self.start += more
        self._unread = self.start

    @property
    def is_playlist(self) -> bool:
        return self.start.lstrip(b"\xef\xbb\xbf").startswith(b"#EXTM3U")

    @property
    def is_file(self) -> bool:
        """Whether it has an end: it states its length, or is an MP4 that is not made of live fragments."""
        if self._response.headers.get_content_maintype() == "multipart":
            return False  # some cameras claim a huge length
        return self._has_length or (self.start[4:8] == b"ftyp" and b"mvex" not in self.start)

    @property
    def closed_its_parts(self) -> bool:
        """Whether what has come ends as a multipart body does, with two hyphens after its boundary."""
        return self._latest.rstrip().endswith(b"--")

    def read(self, size: int = _START_BYTES) -> bytes:
        if not self._unread:
            return self._receive(size)
        data, self._unread = self._unread[:size], self._unread[size:]
        return data

    def close(self) -> None:
        self._response.close()

    def _receive(self, size: int) -> bytes:
        if self.failure:
            return b""
        try:
            data = self._response.read1(size)
            if not data and self._response.length:
                raise http.client.IncompleteRead(data)
        except (OSError, http.client.HTTPException) as error:
            self.failure = self._cause(error)
            return b""
        self.received, self._latest = self.received + len(data), (self._latest + data[-8:])[-8:]
        return data

    def _cause(self, error: BaseException) -> str:
        """The reason alone, since many errors repeat the URL with its password."""
        if isinstance(error, urllib.error.HTTPError):
            return f"the server answered {error.code}"
        if isinstance(error, urllib.error.URLError) and isinstance(error.reason, BaseException):
            return self._cause(error.reason)
        if isinstance(error, TimeoutError):
            return f"it was silent for {self._timeout:.0f} s"
        if isinstance(error, ValueError | http.client.InvalidURL) and not isinstance(error, OSError):
            return "the URL is malformed"
        return getattr(error, "strerror", None) or "the connection broke off"


def playlist_has_ended(url: str, timeout: float) -> bool:
    """Whether an HLS playlist now says that no more will come. FFmpeg stops alike when one merely stalls."""
    try:
        for _ in range(2):  # the first may only point to others
            with _request(url, timeout) as response:
                text = response.read(_LONGEST_PLAYLIST).decode(errors="replace")
            if "#EXT-X-STREAM-INF" not in text:
                break
            url = urljoin(url, next(line for line in text.splitlines() if line and not line.startswith("#")))
    except (OSError, ValueError, StopIteration, http.client.HTTPException):
        return False
    return "#EXT-X-ENDLIST" in text


def _request(url: str, timeout: float) -> http.client.HTTPResponse:
    parts = urlsplit(url)
    bare = parts._replace(netloc=parts.netloc.rpartition("@")[2])
    passwords = urllib.request.HTTPPasswordMgrWithDefaultRealm()
    if parts.username:
        passwords.add_password(None, bare.netloc, unquote(parts.username), unquote(parts.password or ""))
    # Built by hand, so that a redirect can lead to nothing but HTTP.
    opener = urllib.request.OpenerDirector()
    for handler in (
        urllib.request.ProxyHandler(),
        urllib.request.HTTPHandler(),
        urllib.request.HTTPSHandler(),
        urllib.request.UnknownHandler(),
        urllib.request.HTTPDigestAuthHandler(passwords),
        urllib.request.HTTPBasicAuthHandler(passwords),
        urllib.request.HTTPRedirectHandler(),
        urllib.request.HTTPDefaultErrorHandler(),
        urllib.request.HTTPErrorProcessor(),
    ):
        opener.add_handler(handler)
    return opener.open(bare.geturl(), timeout=timeout)
