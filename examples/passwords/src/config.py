SETTINGS = ["--config", "keepassxc.ini", "--localconfig", "logs/keepassxc.ini"]

config = {
    "windows": {
        "exe": "keepassxc",
        "launch": ["keepassxc", *SETTINGS, "sample.kdbx"],
        "size": [1100, 750],
        "private_display": True,
    },
    "onetime_tasks": [["src.tasks.edit_entry", "EditEntryTask"]],
}
