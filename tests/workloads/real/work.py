"""Varied work for CPython: calls, sorting with callbacks, regular expressions and JSON."""

import json
import re


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


for _ in range(6):
    fibonacci(24)
    rows = [{"id": i, "name": f"row {i * 7919 % 10007}"} for i in range(20000)]
    rows.sort(key=lambda row: row["name"])
    json.loads(re.sub(r"row (\d+)", lambda match: match[1], json.dumps(rows)))
