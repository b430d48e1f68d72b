# Neo4j with its Browser, and the mmxgraph command line. See docs/operating.md.
name: mmxgraph

x-command: &command
  image: mmxgraph
  build:
    context: ..
    dockerfile: docker/Dockerfile
  init: true
  depends_on:
    neo4j:
      condition: service_healthy
  environment:
    NEO4J_URI: bolt://neo4j:7687
    MMXGRAPH_PUBLIC_URI: bolt://127.0.0.1:7687 # for `browse`: the host cannot resolve the name neo4j
    NEO4J_PASSWORD: ${NEO4J_PASSWORD:?Set NEO4J_PASSWORD to 8 characters or more}
  volumes:
    - home:/home/mmx # the workspace and the downloaded encoders
    - ${MMXGRAPH_DATA:-.}:/data:ro
  healthcheck:
    test: [CMD, mmxgraph, query, RETURN 1]
    interval: 1m

services:
  neo4j:
    image: neo4j:5.26-community
    restart: unless-stopped
    stop_grace_period: 3m
    environment:
      # Without the prefix NEO4J_, which would make the image write the password to neo4j.conf.
      INITIAL_PASSWORD: ${NEO4J_PASSWORD:?Set NEO4J_PASSWORD to 8 characters or more}
      EXTENSION_SCRIPT: /set-password.sh
      NEO4J_dbms_usage__report_enabled: "false"
      NEO4J_client_allow__telemetry: "false"
    ports:
      - 127.0.0.1:7474:7474
      - 127.0.0.1:7687:7687
    volumes:
      - graph:/data
      - ./set-password.sh:/set-password.sh:ro
    healthcheck:
      test: [CMD, wget, --quiet, --spider, "http://localhost:7474"]
      interval: 3s
      retries: 40

  mmxgraph:
    <<: *command
    profiles: [cpu]

  mmxgraph-gpu:
    <<: *command
    profiles: [gpu]
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu]

volumes:
  graph:
  home:
