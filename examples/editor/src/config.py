config = {
    "windows": {
        "exe": "mousepad",
        # Settings in memory, so that the example leaves your own as they are.
        "launch": ["env", "GSETTINGS_BACKEND=memory", "mousepad", "--disable-server"],
        "private_display": True,
    },
    "onetime_tasks": [["src.tasks.show_line_numbers", "ShowLineNumbersTask"]],
}
