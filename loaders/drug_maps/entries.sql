-- One drug map. A level 5 code is cut to its class.
CREATE OR REPLACE TABLE map_rows AS
SELECT ndc, rxcui, regexp_replace(upper(atc4), '^(.{5})\d\d$', '\1') AS atc4,
       CASE WHEN list_count([ndc, rxcui, map_file.atc4]) < 2 THEN 'maps to nothing' END AS reason
FROM map_file;

INSERT INTO entries SELECT ndc, rxcui, atc4 FROM map_rows WHERE reason IS NULL;
