# shellcheck shell=bash
# Sourced by the Neo4j image's entrypoint before the server starts. It replaces NEO4J_AUTH, whose parser rejects a
# password that contains "/" and prints it. A leading "@" is doubled, or neo4j-admin would read it as an argument file.
su-exec neo4j:neo4j neo4j-admin dbms set-initial-password -- "${INITIAL_PASSWORD/#@/@@}"
unset INITIAL_PASSWORD
