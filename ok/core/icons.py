"""The icons that ok-script's configs name. The console draws none."""

from enum import StrEnum, auto


class Icon(StrEnum):
    APPLICATION = auto()
    GAME = auto()
    PEOPLE = auto()
    RINGER = auto()
    SYNC = auto()
    UPDATE = auto()
