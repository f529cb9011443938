"""Makes sample.kdbx, with 150 entries and the password that is in KEEPASS_PASSWORD."""

import os
import subprocess
from pathlib import Path

ENTRY = """<Entry>
  <String><Key>Title</Key><Value>Site {0:03}</Value></String>
  <String><Key>UserName</Key><Value>user{0}</Value></String>
</Entry>"""

entries = "".join(ENTRY.format(number) for number in range(1, 151))
listing = Path("sample.xml")
listing.write_text(
    f"<KeePassFile><Root><Group><Name>Root</Name>{entries}</Group></Root></KeePassFile>"
)
Path("sample.kdbx").unlink(missing_ok=True)
subprocess.run(
    ["keepassxc-cli", "import", "-q", "-p", "-t", "100", listing, "sample.kdbx"],
    input=f"{os.environ['KEEPASS_PASSWORD']}\n" * 2,
    text=True,
    check=True,
)
listing.unlink()
