# Your own Neo4j for kgtool, in place of the private one. See docs/database.md.
services:
  neo4j:
    image: neo4j:5.26.30
    ports:
      - "127.0.0.1:7474:7474"
      - "127.0.0.1:7687:7687"
    environment:
      NEO4J_AUTH: neo4j/${NEO4J_PASSWORD:?Set NEO4J_PASSWORD to 8 characters or more}
      NEO4J_server_memory_heap_max__size: ${KGTOOL_NEO4J_HEAP:-1g}
      NEO4J_server_memory_pagecache_size: ${KGTOOL_NEO4J_PAGE_CACHE:-512m}
      NEO4J_db_tx__log_rotation_retention__policy: keep_none
      NEO4J_dbms_usage__report_enabled: "false"
      NEO4J_client_allow__telemetry: "false"
      NEO4J_browser_remote__content__hostname__whitelist: localhost,127.0.0.1
      # Browser calls outside hosts whatever the telemetry settings say. Only this policy stops it.
      NEO4J_dbms_security_http__static__content__security__policy__header: >-
        default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:;
        font-src 'self' data:; worker-src 'self' blob:; object-src 'none'; base-uri 'none';
        frame-ancestors 'none'; connect-src 'self' ws://localhost:7687 ws://127.0.0.1:7687
    volumes:
      - data:/data
      - logs:/logs
    healthcheck:
      test: ["CMD", "wget", "--quiet", "--spider", "http://localhost:7474"]
      interval: 5s
      retries: 30

volumes:
  data:
  logs:
