"""A sample of each of the agent's messages, made from its specification.

As a program, it writes each to a file in the folder that it is given, for the fuzzer to start from.
"""

import json
import runpy
import sys
from pathlib import Path

SCHEMA = runpy.run_path(str(Path(__file__).resolve().parents[1] / "shim/agent/protocol.py"))[
    "schema"
]()


def sample(shape):
    """Nothing in it is null, empty or zero."""
    match shape:
        case {"record": fields}:
            return {key: sample(field) for key, field in fields.items()}
        case {"list": item}:
            return [sample(item)]
        case {"nullable": present}:
            return sample(present)
        case {"choice": names}:
            return names[-1]
    return {"flag": True, "integer": 7, "text": "\xe9", "json": {"any": [0.5]}}[shape]


SAMPLES = {event: sample(shapes["message"]) for event, shapes in SCHEMA.items()}

if __name__ == "__main__":
    for event, fields in SAMPLES.items():
        Path(sys.argv[1], event).write_text(json.dumps({"event": event, **fields}))
