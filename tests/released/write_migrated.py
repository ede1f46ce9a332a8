"""Wrote 6226b0a_migrated.db.gz. Run it with that release, in an empty folder."""

import gzip
from pathlib import Path

from mcbitmap import jobs
from mcbitmap.local import Warehouse

HERE = Path(__file__).parent


def main():
    path = Path("warehouse.db")
    path.write_bytes(gzip.decompress((HERE / "4157353_warehouse.db.gz").read_bytes()))
    with Warehouse(path) as warehouse:
        jobs.run(HERE / "shop.toml", warehouse, "20240307")
    (HERE / "6226b0a_migrated.db.gz").write_bytes(gzip.compress(path.read_bytes(), mtime=0))


if __name__ == "__main__":
    main()
