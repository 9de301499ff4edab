"""Which store to use, in a form that can be sent to a writer process."""

from collections.abc import Callable

from msgspec import Struct

from history_writer.credentials import Secret
from history_writer.stores.base import Store


class TDengineConfig(Struct, frozen=True, tag=True):
    url: str
    database: str
    user: str
    password: Secret
    keep_days: int
    replicas: int
    vgroups: int
    cache_model: str
    max_sql_bytes: int
    read_timeout_seconds: int

    def make(self, before_statement: Callable[[], None] = lambda: None) -> Store:
        # The client is large, and only writers need it.
        from history_writer.stores.tdengine import TDengineStore

        return TDengineStore(self, before_statement)


class SqliteConfig(Struct, frozen=True, tag=True):
    path: str

    def make(self, before_statement: Callable[[], None] = lambda: None) -> Store:
        from history_writer.stores.sqlite import SqliteStore

        return SqliteStore(self.path, before_statement)


StoreConfig = TDengineConfig | SqliteConfig
