-- Drug orders. A main order is any but a carrier fluid or an additive.
INSERT INTO order_rows
SELECT hadm_id, ndc, drug, upper(route), start, coalesce(upper(drug_type) NOT IN ('BASE', 'ADDITIVE'), true),
       coalesce(visit_fault(subject_id, hadm_id, patient),
                CASE WHEN ndc IS NULL AND drug IS NULL THEN 'no drug' END)
FROM dated_orders LEFT JOIN (SELECT id, patient FROM stays) ON id = hadm_id;
