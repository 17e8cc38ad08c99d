"""Clinical knowledge graphs: UMLS and MIMIC in Neo4j, trained with PyG."""
