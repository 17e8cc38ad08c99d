-- A name may begin with a package, as in `5 ML VIAL : `, and end in strengths and a pharmacy's codes
-- for forms. Many orders have only First Databank's number for their ingredient.
CREATE OR REPLACE MACRO without_package(name) AS regexp_replace(regexp_replace(upper(name),
  '^[\d.,]+ *(ML|EACH|EA|GM?)\b[^:-]*[:-] +| +: .*$', '', 'g'),
  '( +([\d.,/%-]+[A-Z%/\d.]*|(M?C?G|GM|MEQ|ML|UNITS?)(/\S+)?|PO|IV|IJ|IM|SC|IN|RE|INJ|SOL[NR]|TABS?|TB[CDE].|CP[CDE].|CAPS|PACK|SUPP|NEBU|IVPB|SDV|LVP|BAG|VIAL|SYRINGE|CRYS|ER))+$', '');

CREATE OR REPLACE VIEW eicu_events AS
SELECT patient, visit, after(admitted, greatest(drugorderoffset, drugstartoffset)) AS time, 'drug' AS kind,
       'HICL' AS system, drughiclseqno AS code, without_package(drugname) AS name,
       as_route(routeadmin) AS route, if(lower(drugordercancelled) IN ('yes', 'true'), 'cancelled', NULL) AS reason
FROM in_stays;
