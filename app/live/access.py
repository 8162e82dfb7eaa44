"""Who is calling: the holder of a key, the dashboard, or a browser with a token for one user."""

import asyncio
import hmac
import math
import secrets
import time
from typing import Any, NamedTuple

import jwt
from starlette.exceptions import HTTPException

from penchant.config import Config
from penchant.errors import quoted
from penchant.roles import Role
from penchant.store import keys, lookups
from penchant.store.changes import Update
from penchant.store.database import Database

MOST_REMEMBERED = 200_000  # of tokens' users, and of their allowances
_ALGORITHM = "HS256"
_MINUTE = 60


class Token(NamedTuple):
    id: str
    user: str
    user_id: int  # It is never reused, so the token ends with its user.


class Caller(NamedTuple):
    role: Role
    key: str = ""  # its digest
    token: Token | None = None
    is_session: bool = False  # of the dashboard, opened with that key

    @property
    def is_of_an_app(self) -> bool:
        """Neither the dashboard, nor the service itself."""
        return bool(self.key or self.token) and not self.is_session

    def require(self, role: Role) -> None:
        if not self.role.includes(role):
            holder = "a token is for one user" if self.token else f"the key has {self.role}"
            raise HTTPException(403, f"This needs the {role} role, and {holder}.")

    def require_user(self, user: str | None) -> None:
        if self.token and user != self.token.user:
            raise HTTPException(403, f"user: this token is for {quoted(self.token.user)} only.")


def unauthorized(problem: str) -> HTTPException:
    return HTTPException(401, problem, {"WWW-Authenticate": "Bearer"})


USER_GONE = "The token's user was deleted or merged; ask for a new token."


class Access:
    def __init__(self, config: Config, database: Database) -> None:
        given = config.admin_key
        self.given_key = {keys.digest(given.get_secret_value()): Role.ADMIN} if given else {}
        self.secret = b""
        self._database, self._rate, self._id_epoch = database, 1, -1
        self._holders: dict[str, Caller] = {}
        self._issuers: set[str] = set()
        self._installation, self._sessions = "", dict[str, Caller]()
        self._living: set[int] = set()
        self._paid_until: dict[str, float] = {}

    def apply(self, update: Update) -> None:
        if update.counters.id_epoch != self._id_epoch or update.change.everything:
            self._living, self._id_epoch = set(), update.counters.id_epoch
        if controls := update.controls:
            self.secret, self._rate = controls.secret, controls.settings.token_rate
            roles = controls.roles | self.given_key
            self._holders = {key: Caller(role, key) for key, role in roles.items()}
            self._issuers = set(map(self._mark_of, roles))
            self._installation = update.counters.installation
            self._sessions = {
                self._session_mark_of(key): holder._replace(is_session=True)
                for key, holder in self._holders.items()
            }

    async def caller(self, credential: str) -> Caller:
        if holder := self._holders.get(keys.digest(credential)):
            return holder
        claims = self._read(credential)
        if holder := self._sessions.get(claims.get("session", "")):
            return holder
        if claims.get("key") not in self._issuers:
            raise unauthorized("The key or token is unknown or revoked.")
        token = Token(claims["jti"], claims["sub"], claims["uid"])
        if token.user_id not in (living := self._living):
            found = await asyncio.to_thread(lookups.user_ids, self._database, [token.user])
            if found != {token.user: token.user_id}:
                raise unauthorized(USER_GONE)
            if len(living) >= MOST_REMEMBERED:
                living.clear()
            living.add(token.user_id)
        return Caller(Role.WRITE, token=token)

    def issue(self, issuer: Caller, user: str, user_id: int, expiry: int) -> str:
        claims = {"jti": secrets.token_hex(8), "sub": user, "uid": user_id, "exp": expiry}
        return jwt.encode(claims | {"key": self._mark_of(issuer.key)}, self._signer)

    def open_session(self, issuer: Caller, expiry: int) -> str:
        return jwt.encode(
            {"exp": expiry, "session": self._session_mark_of(issuer.key)}, self._signer
        )

    def charge(self, caller: Caller, requests: int = 1, *, is_extra: bool = False) -> None:
        """A token may spend a minute's allowance at once, and earns it back evenly.

        What is extra is owed for a request that was let in, and so only delays later ones.
        """
        if not caller.token or not requests:
            return
        now, token = time.monotonic(), caller.token.id
        paid_until = max(self._paid_until.pop(token, now), now)
        wait = paid_until + _MINUTE / self._rate - (now + _MINUTE)
        is_refused = wait > 1e-6 and not is_extra
        self._paid_until[token] = paid_until + (
            0 if is_refused else _MINUTE * requests / self._rate
        )
        if len(self._paid_until) > MOST_REMEMBERED:  # The longest unused come first.
            self._paid_until = dict([*self._paid_until.items()][MOST_REMEMBERED // 2 :])
        if is_refused:
            problem = f"A token may make {self._rate:,} requests a minute."
            raise HTTPException(429, problem, {"Retry-After": str(math.ceil(wait))})

    @property
    def _signer(self) -> jwt.Key:
        return jwt.Key.from_secret(self.secret, _ALGORITHM)

    def _read(self, credential: str) -> dict[str, Any]:
        try:
            return jwt.decode(credential, self._signer, [_ALGORITHM])
        except jwt.ExpiredSignatureError:
            raise unauthorized("The token has expired; ask for a new one.") from None
        except jwt.InvalidTokenError:
            return {}

    def _session_mark_of(self, key: str) -> str:
        """An export has the secret but not the installation, so its holder can sign no session."""
        return self._mark_of(f"{key} in {self._installation}")

    def _mark_of(self, key: str) -> str:
        """Browsers can read a token, so it must not help anyone guess the key."""
        return hmac.digest(self.secret, f"key {key}".encode(), "sha256")[:8].hex()
