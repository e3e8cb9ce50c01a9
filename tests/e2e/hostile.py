"""Names that try to be markup and terminal commands, and how they should be shown."""

import os
import subprocess

from harness import need
from invented import Frame, Recording

SHOWN = {
    "semi;colon": "semi;colon",
    "new\nline": "new line",
    "</script><script>alert(1)</script>": "</script><script>alert(1)</script>",
    "]]>&amp;\"'<!--": "]]>&amp;\"'<!--",
    "\033]0;owned\007\x7f\x9b": " ]0;owned   ",
    os.fsdecode(b"bad\xff\xc0\xaf\xed\xa0\x80\xe6\xbc"): "bad" + "\ufffd" * 4,
    "back\\slash\u2028\u202e\uffff": "back\\slash  \ufffd",
    "漢字" * 150: "漢字" * 150,
    "%s%n 12": "%s%n 12",
}
SHOWN_THREAD = "</script>;  \ufffd"
SHOWN_FUNCTION = "漢字" + "".join(SHOWN.values())


def recording():
    """Each name is a function, a module and a thread."""
    invented = Recording(command=" ".join(SHOWN))
    for i, name in enumerate(SHOWN):
        invented.add([Frame(name, "/opt/" + name.replace("/", ""), line=i)] * 2, 100 + i,
                     thread=name, tid=i, end="no_rule" if i % 2 else "whole")
    return invented


def command(build, directory, milliseconds):
    """two_acts, with `opening` named by all of them at once, and its thread renamed."""
    program = directory / "hostile"
    subprocess.run([need("objcopy"), "--redefine-sym", "opening=漢字" + "".join(SHOWN),
                    build("two_acts.c"), program], check=True)
    return program, milliseconds, os.fsdecode(b"</script>;\n\x1b\xff")
