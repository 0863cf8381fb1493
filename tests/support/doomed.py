"""The real command, sent SIGKILL just before the Nth SQL statement that matches a pattern.

python doomed.py PATTERN N ARGUMENT ...
"""

import itertools
import os
import re
import runpy
import signal
import sqlite3
import sys

pattern, fatal = re.compile(sys.argv.pop(1)), int(sys.argv.pop(1))
matches, connect = itertools.count(1), sqlite3.connect


def watch(statement):
    if pattern.search(statement) and next(matches) == fatal:
        os.kill(os.getpid(), signal.SIGKILL)


def connect_and_watch(*args, **kwargs):
    db = connect(*args, **kwargs)
    db.set_trace_callback(watch)
    return db


sqlite3.connect = connect_and_watch
runpy.run_module("voirdire", run_name="__main__")
