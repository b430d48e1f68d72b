"""Trains a structure-only ComplEx of rank 100 with mmxgraph and with PyKEEN, one after the other.

Both use reciprocal relations, cross-entropy and Adagrad. PyKEEN's softmax is over all entities, and mmxgraph's is
sampled. mmxgraph's time includes validation, calibration and the test ranking; PyKEEN's is of training alone.
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import torch
from common import create_parser, save_result, time_call
from pykeen.models import ComplEx
from pykeen.training import LCWATrainingLoop
from pykeen.triples import TriplesFactory

from mmxgraph.core.graph.triples import Triple
from mmxgraph.testing.workspace import InMemoryWorkspace

RANK = 100


def train_with_mmxgraph(workspace, epochs):
    evaluation = workspace.train(rank=RANK, epochs=epochs)
    return {"seconds": evaluation.seconds, "mrr": evaluation.metrics.mrr}


def train_with_pykeen(workspace, epochs):
    session = workspace.open_session()
    triples = session.triple_store.get_triples("train").tolist()
    facts = np.array([session.graph.vocabulary.get_ids(Triple(*triple)) for triple in triples])
    factory = TriplesFactory.from_labeled_triples(facts, create_inverse_triples=True)
    initializer = partial(torch.nn.init.normal_, std=1e-3)
    model = ComplEx(
        triples_factory=factory,
        embedding_dim=RANK,
        loss="crossentropy",
        regularizer=None,
        entity_initializer=initializer,
        relation_initializer=initializer,
        random_seed=0,
    )
    loop = LCWATrainingLoop(
        model=model,
        triples_factory=factory,
        optimizer="adagrad",
        optimizer_kwargs={"lr": 0.1},
        automatic_memory_optimization=False,
    )
    seconds = time_call(loop.train, factory, num_epochs=epochs, batch_size=500, use_tqdm=False, pin_memory=False)

    for representation in (*model.entity_representations, *model.relation_representations):
        representation.initializer = torch.nn.init.normal_  # the importer refuses a pickled `partial`
    directory = workspace.path / "pykeen"
    factory.to_path_binary(directory / "training_triples")
    torch.save(model, directory / "trained_model.pkl")
    evaluation = workspace.import_model(directory)
    return {"seconds": seconds, "mrr": evaluation.metrics.mrr, "import seconds": evaluation.seconds}


TRAINERS = {"mmxgraph": train_with_mmxgraph, "pykeen": train_with_pykeen}


def main():
    parser = create_parser(__doc__, list(TRAINERS))
    parser.add_argument("--data-set", default="FB15k-237", help="a directory in DATA")
    parser.add_argument("--epochs", type=int, default=2)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        workspace = InMemoryWorkspace.from_files(Path(directory), options.data / options.data_set, embeddings=False)
        for name in options.only:
            result = TRAINERS[name](workspace, options.epochs) | {"epochs": options.epochs}
            save_result(options.output, f"{options.data_set}: training with {name}", result)


if __name__ == "__main__":
    main()
