"""`spack python in_spack_solve.py OUT SPEC...`: solves each spec, two at a time, in one start."""

import json
import multiprocessing
import sys

import spack.concretize
import spack.error

WITH_OPTIONS = ("paddlepaddle+xpu", "legion network=gasnet")


def solve(text):
    try:
        root = spack.concretize.concretize_one(text)
    except spack.error.SpackError as error:
        return {"error": str(error)}
    nodes = {}
    for node in root.traverse():
        patches = [getattr(patch, "url", "local") for patch in node.patches]
        variants = {name: [str(v) for v in item.values] for name, item in node.variants.items()}
        nodes[node.name] = {
            "version": str(node.version),
            "namespace": node.namespace,
            "downloads": [url for url in patches if url != "local"]
            + [item.name for item in node.package._get_needed_resources()],
            "cmake": node.package.cmake_args() if any(map(node.satisfies, WITH_OPTIONS)) else [],
            **variants,
        }
    return nodes


def solve_into(specs, answers):
    answers.update({text: solve(text) for text in specs})


if __name__ == "__main__":
    output, first, *others = sys.argv[1:]
    context = multiprocessing.get_context("fork")
    # The first solve loads every recipe, and the workers inherit that.
    answers = context.Manager().dict({first: solve(first)})
    workers = [context.Process(target=solve_into, args=(others[n::2], answers)) for n in (0, 1)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    with open(output, "w") as stream:
        json.dump(dict(answers), stream)
