from typing import final

from ._cursor import Cursor

@final
class PatternFinder:
    def __new__(cls, cursor: Cursor) -> PatternFinder: ...
