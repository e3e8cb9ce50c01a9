"""usage: scenes.py SCENE

Each scene spends a known share of its CPU time in each of its functions. Modules are imported
only where they are used, since that takes time too.
"""
import os
import sys
import time

EXACT = time.CLOCK_THREAD_CPUTIME_ID
# The thread's time by the ticks that found it running, which is when timers sample. A thread that
# polls the exact clock on a shared CPU is preempted between ticks, and can miss most of them.
TICKS = -4


def burn(milliseconds, clock=TICKS):
    end = time.clock_gettime(clock) + milliseconds / 1000
    while time.clock_gettime(clock) < end:
        for _ in range(1000):
            pass


class Shape:
    def größe(self):
        burn(100, EXACT)


def in_native_code(hashlib):
    end = time.thread_time() + 0.2
    while time.thread_time() < end:
        hashlib.sha256(bytes(1 << 16)).digest()  # without the interpreter's lock


def two_lines():
    burn(75, EXACT)  # first line
    burn(225, EXACT)  # second line


def split(hashlib):
    Shape().größe()
    in_native_code(hashlib)
    two_lines()


def shares():
    import hashlib
    split(hashlib)


def nap():
    time.sleep(0.3)


def wait_for_input():
    print(flush=True)
    sys.stdin.read()


def touch_pages():
    for _ in range(20):
        b"x" * (40 << 20)


async def in_task():
    import asyncio
    await asyncio.sleep(0)
    burn(200)


def in_forked_child():
    burn(200)


def in_subprocess():
    burn(200)


def family():
    import asyncio
    import subprocess
    if os.fork() == 0:
        in_forked_child()
        os._exit(0)
    os.wait()
    subprocess.run([sys.executable, __file__, "in_subprocess"], check=True)
    asyncio.run(in_task())


def generated():
    """Each function is freed before the next is made, so they share a few addresses."""
    for number in range(100, 200):
        source = f"def outer{number}(): inner{number}()\ndef inner{number}(): burn(4)"
        scope = {"burn": burn}
        exec(compile(source, f"made{number}.py", "exec"), scope)
        scope[f"outer{number}"]()
        scope.clear()


def descend(depth):
    return descend(depth - 1) if depth else burn(150)


def deep():
    sys.setrecursionlimit(5000)
    descend(500)


def too_deep():
    sys.setrecursionlimit(5000)
    descend(2000)


def until_killed():
    print(flush=True)
    while True:
        burn(10)


def await_recorder():
    """A snapshot is answered once the recorder has caught up, and so knows of this interpreter."""
    with open("ctl", "w") as commands:
        print("snapshot", file=commands)
    with open("ack") as answers:
        answers.readline()


if os.path.exists("ctl"):
    await_recorder()
globals()[sys.argv[1]]()
