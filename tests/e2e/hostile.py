"""A program whose names try to be markup and terminal commands, and how they should be shown."""

import subprocess

from harness import need

THREAD = b"</script>;\n\x1b\xff"
FUNCTION = "漢字".encode() * 200 + b"\x1b]0;owned\x07</script><script>alert(1)</script><!--;\n\xff"
SHOWN_THREAD = "</script>;  \ufffd"
SHOWN_FUNCTION = "漢字" * 200 + " ]0;owned </script><script>alert(1)</script><!--; \ufffd"


def command(build, directory, milliseconds):
    """two_acts, with `opening` and its thread renamed."""
    program = directory / "hostile"
    subprocess.run([need("objcopy"), "--redefine-sym", b"opening=" + FUNCTION,
                    build("two_acts.c"), program], check=True)
    return program, milliseconds, THREAD.decode(errors="surrogateescape")
