# Build from the repository's root: docker build -f docker/Dockerfile -t mmxgraph .
# torch bundles the CUDA libraries, so the same image works with and without a GPU.
FROM python:3.14-slim

WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE NOTICES.md ./
COPY cypher cypher
COPY loaders loaders
COPY mmxgraph mmxgraph
RUN pip install --no-cache-dir --constraint constraints.txt '.[demo]' && useradd --create-home --uid 1000 mmx

USER 1000
WORKDIR /home/mmx
ENTRYPOINT ["mmxgraph"]
CMD ["--help"]
