// Take the write lock of the marker. The transaction is never committed.
MATCH (marker:Kgtool) SET marker.locked = true
