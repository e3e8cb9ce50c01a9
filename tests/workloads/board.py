"""Varied work for CPython, with its imports. About 0.5 s on the emulated board."""

import json
import re


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


fibonacci(23)
rows = [{"id": i, "name": f"row {i * 7919 % 10007}"} for i in range(20500)]
rows.sort(key=lambda row: row["name"])
json.loads(re.sub(r"row (\d+)", lambda match: match[1], json.dumps(rows)))
