"""An in-memory workspace and synthetic graphs, for tests and benchmarks. Not part of the public interface."""
