config = {
    "windows": {"title": "galculator", "launch": ["galculator"], "private_display": True},
    "onetime_tasks": [["src.tasks.add_up", "AddUpTask"]],
}
