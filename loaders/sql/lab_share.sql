-- One edge for each visit and test of a share. `seconds` count from its first result.
INSERT INTO lab_edges
SELECT tail, head, first, count, [each.value FOR each IN results],
       [date_diff('second', first, each.time) FOR each IN results]
FROM (SELECT tail, head, first, count,
             list_sort(list({time: time, value: value}) FILTER (value IS NOT NULL)) AS results
      FROM lab_extremes WHERE share = getvariable('share') GROUP BY tail, head, first, count);
