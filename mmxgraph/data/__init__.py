"""PyG stores, samplers, loaders and FAISS indexes over a `GraphBackend`."""
