"""A model that mmxgraph knows only through the interface in docs/import.md."""

import torch
from torch import nn


class CustomDistMult(nn.Module):
    def __init__(self, num_entities, num_relations):
        super().__init__()
        self.entities = nn.Parameter(0.1 * torch.randn(num_entities, 16))
        self.relations = nn.Parameter(0.1 * torch.randn(num_relations, 16))

    def score(self, heads, relations, tails):
        return (heads * self.relations[relations] * tails).sum(-1)

    def retrained(self, triples, seed):
        torch.manual_seed(seed)
        model = CustomDistMult(len(self.entities), len(self.relations))
        heads, relations, tails = triples.T
        optimizer = torch.optim.Adam(model.parameters(), lr=0.05, weight_decay=2e-3)
        for _ in range(80):
            optimizer.zero_grad()
            for anchors, answers in ((heads, tails), (tails, heads)):
                queries = model.entities.index_select(0, anchors) * model.relations.index_select(0, relations)
                nn.functional.cross_entropy(queries @ model.entities.T, answers).backward()
            optimizer.step()
        return model


def import_custom_model(workspace, name, seed=0, **options):
    """Train a `CustomDistMult` on the stored facts, with its indices in reverse order, and import it."""
    session = workspace.open_session()
    entity_ids = session.graph.vocabulary.entities.ids[::-1]
    relation_ids = session.graph.vocabulary.relations.ids[::-1]
    last_indices = torch.tensor([len(entity_ids), len(relation_ids), len(entity_ids)]) - 1
    triples = last_indices - session.triple_store.get_triples("train")
    module = CustomDistMult(len(entity_ids), len(relation_ids)).retrained(triples, seed)
    return workspace.import_model(module, name=name, entity_ids=entity_ids, relation_ids=relation_ids, **options)
