"""`python dying.py KILLED ARGUMENT...`: runs Stackyard, and kills it at its next new step.

A step is a place in Stackyard that changes a file or starts a program. KILLED lists those at
which an earlier run was killed.
"""

import os
import signal
import sys
from pathlib import Path

from stackyard.cli.main import main

EVENTS = ("os.mkdir", "os.rename", "os.symlink", "os.remove", "os.chmod", "subprocess.Popen")
record = Path(sys.argv.pop(1))
killed = record.read_text().splitlines()
descriptor = os.open(record, os.O_WRONLY | os.O_APPEND)


def die_at_a_new_step(event, arguments):
    is_writing = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    if event not in EVENTS and not is_writing:
        return
    frame, callers = sys._getframe(1), []
    while frame:
        if frame.f_globals.get("__name__", "").startswith("stackyard."):
            callers.append(f"{frame.f_code.co_name}:{frame.f_lineno}")
        frame = frame.f_back
    step = " ".join([event, *callers[:3]])
    if callers and step not in killed and "__pycache__" not in str(arguments[0]):
        os.write(descriptor, f"{step}\n".encode())
        os.kill(os.getpid(), signal.SIGKILL)


sys.addaudithook(die_at_a_new_step)
main()
