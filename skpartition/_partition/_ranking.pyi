from typing import final

from ._cursor import Cursor

@final
class Ranker:
    def __new__(cls, cursor: Cursor, follow: bool) -> Ranker: ...
