"""What an operator can set. Each field is also a ``RELATRIX_*`` variable; docs/operations.md describes them."""

from pathlib import Path
from typing import Literal
from urllib.parse import quote

from pydantic import Field, SecretStr, field_validator
from pydantic_core import PydanticUseDefault
from pydantic_settings import BaseSettings, SettingsConfigDict

MEGABYTE = 2**20
DATABASE_FILE = "relatrix.db"
STORE_FOLDER = "store"


class StartupError(Exception):
    """A command cannot do its work as it is set up. The message says what to change."""


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="RELATRIX_", env_ignore_empty=True, frozen=True)

    host: str = "127.0.0.1"
    port: int = Field(default=8000, ge=1, le=65_535)
    data_dir: Path = Path("relatrix-data")
    database_url: SecretStr | None = None
    model_store: str | None = None
    api_key: SecretStr | None = None
    demo: bool = False
    no_worker: bool = False
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    text_model: str = "sentence-transformers/all-MiniLM-L6-v2"

    max_body_mb: float = Field(default=64, gt=0)
    max_upload_mb: float = Field(default=2_048, gt=0)
    max_decompressed_mb: float = Field(default=4_096, gt=0)
    max_work_seconds: float = Field(default=60, gt=0)
    max_reply_mb: float = Field(default=200, gt=0)
    max_queued_jobs: int = Field(default=100, ge=1)
    cache_mb: float = Field(default=2_048, gt=0)
    training_memory_mb: float | None = Field(default=None, gt=0)
    keep_models: int = Field(default=50, ge=1)
    keep_jobs_days: float = Field(default=30, gt=0)
    keep_files_hours: float = Field(default=24, gt=0)
    keep_checkpoints_seconds: float = Field(default=0, ge=0)

    worker_jobs: int = Field(default=2, ge=1)
    worker_address: str | None = None
    job_nice: int = Field(default=10, ge=0, le=19)
    max_attempts: int = Field(default=5, ge=1, le=20)
    checkpoint_seconds: float = Field(default=5, gt=0)
    worker_timeout_seconds: float = Field(default=10, ge=2)

    @field_validator("port", mode="before")
    @classmethod
    def _not_a_service_link(cls, value: object) -> object:
        """Kubernetes sets RELATRIX_PORT=tcp://ADDRESS:PORT in every pod, once there is a Service named relatrix."""
        if isinstance(value, str) and value.startswith("tcp://"):
            raise PydanticUseDefault
        return value

    @property
    def database(self) -> str:
        if self.database_url is not None:
            return self.database_url.get_secret_value()
        return f"sqlite:///{quote(str(self.data_dir.resolve() / DATABASE_FILE))}"

    @property
    def store(self) -> str:
        return self.model_store or str(self.data_dir.resolve() / STORE_FOLDER)
