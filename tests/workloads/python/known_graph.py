"""usage: known_graph.py SECONDS

Tiny functions with a known call graph, so that most samples land near a call or a return. A
function is called only by those that its "called by" comment names.
"""
import sys
import threading
import time


def add_one(x):  # called by: plain
    return x + 1


def add_two(x):  # called by: plain middle
    y = z = x
    return y + z + 2


def middle(x):  # called by: plain
    a = b = c = d = x
    return add_two(a + b + c + d)


def plain():  # called by: work
    for i in range(40):
        add_one(i)
        middle(i)
        add_two(i)


def key_up(x):  # called by: sort_up
    return x


def key_down(x):  # called by: sort_down
    a = b = x
    return negate(a + b)


def negate(x):  # called by: key_down
    return -x


def sort_up(items):  # called by: through_c
    return sorted(items, key=key_up)


def sort_down(items):  # called by: through_c
    first = second = items
    return sorted(first or second, key=key_down)


def through_c():  # called by: work
    for _ in range(20):
        sort_up((3, 1))
        sort_down((3, 1))


def inner_numbers():  # called by: numbers
    yield 1
    yield 2


def numbers():  # called by: by_loop by_sum
    yield 0
    yield from inner_numbers()


def by_loop():  # called by: generators
    for _ in numbers():
        pass


def by_sum():  # called by: generators
    return sum(numbers())


def generators():  # called by: work
    for _ in range(10):
        by_loop()
        by_sum()


async def leaf_task():  # called by: task
    return 1


async def task():  # called by: coroutines
    return await leaf_task() + await leaf_task()


def coroutines():  # called by: work
    for _ in range(10):
        try:
            task().send(None)
        except StopIteration:
            pass


class Point:
    def __init__(self, x):  # called by: objects
        self.x = x

    def __add__(self, other):  # called by: objects
        return fail(other)


def fail(x):  # called by: __add__
    raise ValueError(x)


def objects():  # called by: work
    for i in range(10):
        try:
            Point(i) + 1
        except ValueError:
            pass


def work(seconds):  # called by: <module> run
    while time.process_time() < seconds:
        for _ in range(20):
            plain()
            through_c()
            generators()
            coroutines()
            objects()


thread = threading.Thread(target=work, args=[float(sys.argv[1])])
thread.start()
work(float(sys.argv[1]))
thread.join()
