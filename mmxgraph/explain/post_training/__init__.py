"""Post-training, which estimates an entity's embedding after training facts are removed or added."""
