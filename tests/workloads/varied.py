"""usage: varied.py ROUNDS. Keeps many parts of CPython busy."""

import ast
import collections
import decimal
import heapq
import inspect
import json
import pickle
import random
import re
import sys
import zlib

SOURCE = inspect.getsource(collections)


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def one_round(generator):
    rows = [{"id": i, "name": f"row {generator.random():.6f}", "tags": [i % 7, str(i)]}
            for i in range(4000)]
    text = json.dumps(rows)
    rows = pickle.loads(pickle.dumps(json.loads(text)))
    rows.sort(key=lambda row: row["name"])
    words = collections.Counter(re.findall(r"[a-z_]\w+", SOURCE + text))
    heapq.nlargest(50, words.items(), key=lambda item: item[1])
    compile(ast.parse(SOURCE), "source", "exec")
    sum(decimal.Decimal(i).sqrt() for i in range(1500))
    str(7 ** 4000 * 3 ** 1000 // 11 ** 900)
    zlib.decompress(zlib.compress(text.encode(), 1))
    fibonacci(23)


for seed in range(int(sys.argv[1])):
    one_round(random.Random(seed))
