-- One share of the relations: one row a fact, with every source that states it.
INSERT INTO relations
SELECT tail, head, rel, rela, sorted_set(list(sab)) FROM facts GROUP BY tail, head, rel, rela;
