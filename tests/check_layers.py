"""usage: check_layers.py BUILD-DIRECTORY

Checks the shape of the source tree. A unit is a C file with the header of the same name, and it
depends on the units whose headers it includes or whose symbols it uses. No units, and no folders,
may depend on each other in a circle. Each struct tag has one definition.
"""
import collections
import graphlib
import pathlib
import re
import subprocess
import sys

ROOT = pathlib.Path(__file__).resolve().parent.parent
SOURCE_FOLDERS = ["include", "notice", "os", "ringbuf", "symbolize", "profiler"]
MAX_C_FILES_IN_A_FOLDER = 22


def unit_of(path):
    return str(pathlib.Path(path).with_suffix("")).removeprefix("include/")


def dependencies(sources, build):
    graph = collections.defaultdict(set)
    for path, text in sources.items():
        graph[unit_of(path)] |= {unit_of(name) for name in re.findall(r'#include "(.+)"', text)}

    objects = {}
    for path in build.glob("CMakeFiles/*.dir/**/*.c.o"):
        source = re.sub(r".*?\.dir/|\.o$", "", str(path.relative_to(build)))
        if source in sources:
            objects[str(path)] = unit_of(source)
    table = subprocess.run(["nm", "-APg", *objects], check=True, capture_output=True, text=True)
    rows = [(objects[path], *rest.split()[:2])
            for path, rest in (line.split(": ") for line in table.stdout.splitlines())]
    definers = {symbol: unit for unit, symbol, kind in rows if kind != "U"}
    for unit, symbol, kind in rows:
        if kind == "U" and symbol in definers:
            graph[unit].add(definers[symbol])
    return {unit: used - {unit} for unit, used in graph.items()}


def by_folder(graph):
    folders = collections.defaultdict(set)
    for unit, used in graph.items():
        folders[unit.rpartition("/")[0] + "/"] |= {name.rpartition("/")[0] + "/" for name in used}
    return {folder: used - {folder} for folder, used in folders.items()}


def circles(graph):
    graph = {node: sorted(used) for node, used in sorted(graph.items())}
    while True:
        try:
            graphlib.TopologicalSorter(graph).prepare()
            return
        except graphlib.CycleError as error:
            circle = error.args[1][::-1]
            yield "a circle: " + " -> ".join(circle)
            graph[circle[0]].remove(circle[1])


def crowded_folders(sources):
    counts = collections.Counter(path.rpartition("/")[0] for path in sources if path[-2:] == ".c")
    return [f"{folder}/ holds {count} C files; split it" for folder, count in counts.items()
            if count > MAX_C_FILES_IN_A_FOLDER]


def shared_tags(sources):
    places = collections.defaultdict(list)
    for path, text in sources.items():
        for tag in re.findall(r"^(?:static |const )*struct (\w+) \{", text, re.M):
            places[tag].append(path)
    return [f"struct {tag} means several things: {', '.join(paths)}"
            for tag, paths in places.items() if len(paths) > 1]


def main():
    sources = {str(path.relative_to(ROOT)): path.read_text()
               for folder in SOURCE_FOLDERS for path in (ROOT / folder).rglob("*.[ch]")}
    graph = dependencies(sources, pathlib.Path(sys.argv[1]))
    faults = [*circles(graph), *circles(by_folder(graph)), *crowded_folders(sources),
              *shared_tags(sources)]
    print("\n".join(faults) or f"{len(graph)} units depend on each other one way")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
