config = {
    "windows": {
        "exe": "gnumeric",
        "launch": ["gnumeric", "--no-splash", "stock.csv"],
        "private_display": True,
    },
    "targets": {"editor": {"windows": {"exe": "mousepad", "launch": ["mousepad"]}}},
    "onetime_tasks": [["src.tasks.report_stock", "ReportStockTask"]],
}
