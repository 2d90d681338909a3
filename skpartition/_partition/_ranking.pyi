from typing_extensions import disjoint_base

from ._cursor import Cursor

@disjoint_base
class Ranker:
    def __new__(cls, cursor: Cursor, follow: bool) -> Ranker: ...
