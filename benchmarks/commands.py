"""Times every short command on a workspace that has a model, as a new process and through a warm library."""

import argparse
import tempfile
from pathlib import Path

from common import get_triple, run_command, save_result, time_warm_call

from mmxgraph import Selection, Workspace


def list_commands(workspace, triple, report_path):
    """Return the arguments and the equivalent library call of each command, by name."""
    head, relation, _ = triple
    new_fact = (head, relation, head)
    newest = Selection(last=10)
    return {
        "info": (["info"], workspace.info),
        "predict": (["predict", head, relation], lambda: workspace.predict(head, relation)),
        "explain": (["explain", *triple], lambda: workspace.explain(*triple)),
        "what-if": (
            ["what-if", head, relation, "--add", "|".join(new_fact)],
            lambda: workspace.what_if(head, relation, add=[new_fact]),
        ),
        "evaluate --sample 200": (["evaluate", "--sample=200"], lambda: workspace.evaluate(sample=200)),
        "search": (["search", head], lambda: workspace.search(head)),
        "query": (["query", "evidence"], lambda: workspace.query("evidence")),
        "review": (["review", *triple, "--accept"], lambda: workspace.review(*triple, "accepted")),
        "explanations list": (["explanations", "list", "--last=10"], lambda: workspace.explanations(newest)),
        "models list": (["models", "list"], workspace.models),
        "report": (["report", "--last=10", "-o", report_path], lambda: workspace.report(newest).save(report_path)),
        "browse": (["browse"], workspace.browse),
        "doctor": (["doctor"], workspace.doctor),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path, metavar="WORKSPACE", help="such as one that end_to_end.py has made")
    path = parser.parse_args().workspace

    def save(name, value):
        save_result(path.parent, f"{path.name}: command {name}", value)

    with Workspace(path) as workspace, tempfile.TemporaryDirectory(dir=path.parent) as temporary_name:
        directory = Path(temporary_name)
        triple = get_triple(workspace.explain_sample(1)[0])
        for name, (arguments, call) in list_commands(workspace, triple, directory / "report.html").items():
            save(name, {"library": time_warm_call(call), "process": run_command(path, *arguments)[1]["seconds"]})

        backup, cost = run_command(path, "backup", directory / "backup.zip")
        save("backup", cost | {"megabytes": backup["bytes"] / 1e6})
        workspace.db_stop()
        save("restore", run_command(directory / "restored", "restore", directory / "backup.zip")[1])
        run_command(directory / "restored", "db", "stop")


if __name__ == "__main__":
    main()
