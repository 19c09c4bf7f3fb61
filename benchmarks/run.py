"""Run all benchmarks, or the named ones: `python -m benchmarks.run [NAME ...]`.

Each runs in its own process, on one thread.
"""

import os
import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).parent
NAMES = sorted({path.stem for path in FOLDER.glob("*.py")} - {"run", "measure"})
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


def main() -> None:
    chosen = sys.argv[1:] or NAMES
    if unknown := set(chosen) - set(NAMES):
        sys.exit(f"No benchmark is named {unknown.pop()}. Choose from {', '.join(NAMES)}.")
    for name in chosen:
        print(f"## {name}\n", flush=True)
        code = f"from benchmarks.{name} import main; main()"
        environment = os.environ | ONE_THREAD
        subprocess.run([sys.executable, "-c", code], check=True, cwd=FOLDER.parent, env=environment)


if __name__ == "__main__":
    main()
