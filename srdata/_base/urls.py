"""URLs, and keeping their credentials out of every text."""

import base64
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from urllib.parse import unquote

_START = re.compile(r"[a-zA-Z][\w+.-]+(://|::)")
_LAST_LINK = re.compile(r"(?P<chain>(?:.*::)?)(?P<scheme>[a-zA-Z][\w+.-]+)://(?P<rest>.*)", re.DOTALL)
# A password may hold @ and /, so the login runs to the first @ that a host follows.
_LOGIN = r"(?:(?P<login>.*?)@)??(?P<address>(?:\[[^\]]*\]|[^/?#@:]*){port}(?:[/?#].*)?)"
_WEB = ("http", "https")
_BUCKETS = ("s3", "s3a", "gs", "gcs")  # they have no ports
_OPTION = re.compile(r"\?(?=[\w.%-]+=)")  # off the web, any other ? is a wildcard
_QUOTED_SECRETS = re.compile(r"(?<=://)[^/\s]*@|\?[^\s'\"]*=[^\s'\"]*")


@dataclass(frozen=True)
class Credentials:
    """What was taken out of a URL."""

    login: str = field(default="", repr=False)  # user:password
    query: str = field(default="", repr=False)  # with its question mark


class Url(str):
    """A URL whose text holds no credentials, so that it and all that is made from it can be shown and stored."""

    credentials = Credentials()

    @classmethod
    def parse(cls, text: str) -> "Url":
        if isinstance(text, Url):
            return text
        if not (link := _LAST_LINK.fullmatch(text)) or (scheme := link["scheme"].lower()) in ("file", "memory"):
            return cls(text)
        port = "" if scheme in _BUCKETS else r"(?::\d+)?"
        parts = re.fullmatch(_LOGIN.format(port=port), link["rest"], re.DOTALL)
        login, address = (parts["login"] or "", parts["address"]) if parts else ("", link["rest"])
        if scheme not in _WEB and ":" not in login:  # a user's name, or Azure's container
            login = ""
            address = link["rest"]
        shown = address.partition("?")[0] if scheme in _WEB else _OPTION.split(address)[0]
        url = cls(f"{link['chain']}{scheme}://{shown}")
        url.credentials = Credentials(login, address[len(shown) :])
        return url

    @property
    def scheme(self) -> str:
        """Of the server, where file systems are chained."""
        link = _LAST_LINK.fullmatch(self)
        return link["scheme"] if link else ""

    @property
    def is_web(self) -> bool:
        return self.scheme in _WEB

    def connection(self, options: Mapping[str, object] | None) -> tuple[str, dict[str, object]]:
        """The address and the storage options with which fsspec logs in. The query is left to each request."""
        options = dict(options or {})
        login = self.credentials.login
        if not login:
            return str(self), options
        chain, scheme, rest = self.rpartition(f"{self.scheme}://")
        own = options
        if chain:
            own = options[self.scheme] = _as_dict(options.get(self.scheme))
        user, _, password = map(unquote, login.partition(":"))
        if self.is_web:
            token = base64.b64encode(f"{user}:{password}".encode()).decode()
            own["headers"] = _as_dict(own.get("headers")) | {"Authorization": f"Basic {token}"}
        elif self.scheme.startswith("s3"):
            own.update(key=user, secret=password)
        elif self.scheme not in _BUCKETS:
            return f"{chain}{scheme}{login}@{rest}", options
        return str(self), options

    def quote(self, error: BaseException, options: Mapping[str, object] | None) -> str:
        """What another library's error says. It has seen the credentials, and those of any redirection."""
        text = _QUOTED_SECRETS.sub("", f"{type(error).__name__}: {error}")
        password = self.credentials.login.rpartition(":")[2]
        given = [self.credentials.query, password, unquote(password), self.connection(options)[1]]
        for secret in sorted(_texts(given), key=len, reverse=True):
            text = text.replace(secret, "...")
        return text[:300]


def is_url(place: object) -> bool:
    return isinstance(place, str) and _START.match(place) is not None and not os.path.lexists(place)


def related(place: str, other: str) -> str:
    """`other`, which was made from the text of `place`, with the same credentials."""
    if not isinstance(place, Url):
        return other
    url = Url(other)
    url.credentials = place.credentials
    return url


def credentials_of(place: str) -> Credentials:
    """Two URLs of the same text lead to different files if their queries differ."""
    return place.credentials if isinstance(place, Url) else Credentials()


def _as_dict(value: object) -> dict[str, object]:
    return dict(value) if isinstance(value, Mapping) else {}


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, Mapping):
        value = [each for key, each in value.items() if "endpoint" not in str(key)]
    if isinstance(value, (list, tuple)):
        yield from (text for each in value for text in _texts(each))
    elif isinstance(value, str) and len(value) > 3:
        yield value
