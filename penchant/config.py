"""The environment variables. They are read once, at the edge, and passed down."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, SecretStr, ValidationError, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from penchant.errors import InvalidInput


class Config(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="PENCHANT_", env_ignore_empty=True, frozen=True)

    home: Path = Path("penchant-data")
    database_url: str | None = None
    redis_url: str | None = None
    dask_scheduler: str | None = None
    admin_key: SecretStr | None = None
    retrain_every: float = Field(default=3600, ge=0, allow_inf_nan=False)
    cors_origins: Annotated[tuple[str, ...], NoDecode] = ()
    log_format: Literal["json", "text"] | None = None
    log_requests: Literal["notable", "all"] = "notable"

    @classmethod
    def from_environment(cls) -> Self:
        try:
            return cls()
        except ValidationError as error:
            first = error.errors()[0]
            problem = first["msg"].removeprefix("Value error, ")
            raise InvalidInput(f"PENCHANT_{str(first['loc'][0]).upper()}: {problem}.") from None

    @field_validator("home")
    @classmethod
    def _absolute(cls, home: Path) -> Path:
        return home.expanduser().absolute()

    @field_validator("admin_key")
    @classmethod
    def _fit_for_a_header(cls, key: SecretStr | None) -> SecretStr | None:
        if key is not None:
            text = key.get_secret_value()
            if len(text) < 16 or not text.isascii() or text != text.strip():
                raise ValueError("needs 16 or more ASCII characters, with no space at either end")
        return key

    @field_validator("redis_url")
    @classmethod
    def _redis_scheme(cls, url: str | None) -> str | None:
        if url is not None and not url.startswith(("redis://", "rediss://", "unix://")):
            raise ValueError("must start with redis://, rediss:// or unix://")
        return url

    @field_validator("dask_scheduler")
    @classmethod
    def _with_postgres(cls, address: str | None, given: ValidationInfo) -> str | None:
        if address and not (given.data.get("database_url") or "").startswith("postgres"):
            raise ValueError("needs PostgreSQL in PENCHANT_DATABASE_URL, for its workers to read")
        return address

    @field_validator("cors_origins", mode="before")
    @classmethod
    def _split(cls, origins: object) -> object:
        if isinstance(origins, str):
            return [origin.rstrip("/") for origin in origins.replace(",", " ").split()]
        return origins

    def make_home(self) -> Path:
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        return self.home
