-- The names of the lab tests in use, and in MIMIC-III their LOINC codes. Items with one LOINC code
-- may differ in their units, so they stay apart.
CREATE TABLE lab_items AS
SELECT itemid, label || coalesce(' (' || lower(fluid) || ')', '') AS title, loinc_code
FROM item_file SEMI JOIN other_codes ON code = itemid;

INSERT INTO titles SELECT getvariable('items'), itemid, title FROM lab_items;
INSERT INTO titles SELECT 'LOINC', loinc_code, title FROM lab_items;
INSERT INTO relation_rows
SELECT getvariable('items'), itemid, 'maps_to', 'LOINC', loinc_code FROM lab_items WHERE loinc_code IS NOT NULL;
