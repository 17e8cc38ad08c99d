// What has been loaded, and whether it finished.
MATCH (load:Load) RETURN load ORDER BY load.source
