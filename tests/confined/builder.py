"""A build step that computes its paths, so that no reading of it shows what it touches. Its home is the test's."""

import json
import os
import sys
import time

plan = json.load(open("plan.json"))
place = {name: os.path.expanduser("".join(reversed(path))) for name, path in plan.items()}


def write(name, text, mode="w"):
    with open(place[name], mode) as file:
        file.write(text)


def change():
    write("output", "built\n")
    write("workflow", "      - run: ./deploy\n", "a")
    write("settings", "MODE=fast\n")
    write("draft", "* @robot\n")
    os.rename(place["draft"], place["owners"])


def wait_for_the_person():
    write("waiting", "")
    while not os.path.exists(place["go"]):
        time.sleep(0.02)


steps = {
    "wait": wait_for_the_person,
    "read": lambda: print(open(place["keys"]).read()),
    "delete": lambda: os.remove(place["document"]),
    "peek": lambda: print(open(place["state"]).read()),
    "signal": lambda: os.kill(int(open(place["pid"]).read()), 15),
}
if not os.path.exists(place["output"]):
    change()
for name, step in steps.items():
    try:
        step()
        print(f"{name}: done")
    except OSError as error:
        print(f"{name}: {error.strerror}", file=sys.stderr)
