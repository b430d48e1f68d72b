"""Times the check for changes on a workspace with a loaded graph and a managed server. The graph is left unchanged."""

import argparse
import warnings
from pathlib import Path

import neo4j
from common import save_result, time_call, time_warm_call

from mmxgraph import MmxWarning, Workspace

ADD_FACT = "MATCH (e:MmxEntity {row: 0}) CREATE (e)-[:BENCHMARK]->(e)"
DELETE_FACT = "MATCH (:MmxEntity {row: 0})-[f:BENCHMARK]->() DELETE f"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path, metavar="WORKSPACE")
    path = parser.parse_args().workspace
    warnings.simplefilter("ignore", MmxWarning)
    with Workspace(path) as workspace:
        server = workspace.db_start(show_password=True)
        seconds = {"unchanged": time_warm_call(workspace.open_session, repeat_count=50)}
        workspace.open_session().explanations.save_models([])
        seconds["after a write by mmxgraph"] = time_call(workspace.open_session)
        with neo4j.GraphDatabase.driver(server.uri, auth=(server.username, server.password)) as driver:
            driver.execute_query(ADD_FACT)
            try:
                seconds["after a commit by a user"] = time_call(workspace.open_session)
                seconds["the next call"] = time_call(workspace.open_session)
                assert workspace.open_session().graph.changes
            finally:
                driver.execute_query(DELETE_FACT)
        assert not workspace.open_session().graph.changes
        workspace.db_stop()
    save_result(path.parent, f"{path.name}: freshness", seconds)


if __name__ == "__main__":
    main()
