// Whether a CUI is in use, and if it was retired, what it was merged into.
OPTIONAL MATCH (retired:Retired {cui: $cui})
RETURN EXISTS { (:Concept {cui: $cui}) } AS loaded,
       retired IS NOT NULL AS retired, retired.successor AS successor
