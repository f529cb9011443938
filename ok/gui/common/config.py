"""`Language`, for `TaskTestCase.lang`."""

from enum import Enum

from ok.gui import members_of
from ok_worker.context.language import AUTO, Locale

__getattr__ = members_of(__name__)


class Language(Enum):
    CHINESE_SIMPLIFIED = Locale("zh_CN")
    CHINESE_TRADITIONAL = Locale("zh_TW")
    ENGLISH = Locale("en_US")
    SPANISH = Locale("es_ES")
    JAPANESE = Locale("ja_JP")
    KOREAN = Locale("ko_KR")
    AUTO = Locale(AUTO)
