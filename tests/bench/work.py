"""Ordinary work inside a sandbox, beside none."""
import os

from timing import LAUNCHER, Place, compare, configure

configure()
outside, inside = Place(), Place(LAUNCHER)
for i in range(100):
    os.makedirs(f"tree/{i}")
    for name in range(1000):
        os.mknod(f"tree/{i}/{name}")
for i in range(8):
    with open(f"part{i}.cpp", "w") as source:
        source.write(f"#include <map>\n#include <string>\nstd::map<std::string, int> table{i};\n")
os.sync()
for what, words in [("compiling a project", ["sh", "-c", "g++ -O2 -c part*.cpp"]),
                    ("stat of 100,000 files", ["du", "-s", "tree"])]:
    compare(what + " / no sandbox", 11, lambda: outside.timed(words), lambda: inside.timed(words))
