import argparse
import importlib
import logging
from pathlib import Path

PARTS = ["matching", "ocr", "rereading", "elements", "waits", "runtime", "vnc", "drift"]
PARTS += ["conformance"]

parser = argparse.ArgumentParser(
    "scripts/bench", description="Prints the tables of docs/performance.md."
)
parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; default: all")
parser.add_argument("--corpus", type=Path, help="a folder with assets/, screens/ and expected.json")
conformance = parser.add_argument_group("conformance")
conformance.add_argument("--actions", type=int, default=2000, help="perturbed actions in all")
conformance.add_argument("--busy", action="store_true", help="keep every core busy meanwhile")
conformance.add_argument("--seed", type=int, default=1)
conformance.add_argument("--subject", action="append", help="only subjects whose name has this")
logging.getLogger("ok").setLevel(logging.ERROR)
arguments = parser.parse_args()
conformance_options = {
    "action_count": arguments.actions,
    "is_busy": arguments.busy,
    "seed": arguments.seed,
    "subjects": arguments.subject,
}
for part in arguments.parts or PARTS:
    importlib.import_module(f"benchmarks.{part}").run(
        arguments.corpus and arguments.corpus.resolve(),
        **(conformance_options if part == "conformance" else {}),
    )
