from support.console import browser, visit, with_tasks  # noqa: F401
