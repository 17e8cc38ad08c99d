-- A treatment's reason is a diagnosis of its visit, also where the treatment is carried over.
INSERT INTO diagnosed
SELECT tail, head, 0 FROM (
  SELECT DISTINCT tail, 'SNOMEDCT:' || unnest(reasons) AS head
  FROM (SELECT tail, reasons FROM prescribed UNION ALL SELECT tail, reasons FROM underwent)
) ANTI JOIN diagnosed USING (tail, head);
