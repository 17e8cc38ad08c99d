"""Following a CUI from an older release to the one in use."""

import logging

from kgtool.cypher import statement
from kgtool.database import Database
from kgtool.errors import KgtoolError

log = logging.getLogger(__name__)


def current_cui(db: Database, cui: str) -> str:
    """The CUI itself, or the one that it was merged into. A deleted or unknown one is an error."""
    seen = [cui.strip().upper()]
    while len(seen) == len(set(seen)):
        (found,) = db.read(statement("load/find_concept"), cui=seen[-1])
        if found["successor"]:
            log.warning("UMLS has merged %s into %s", seen[-1], found["successor"])
            seen.append(found["successor"])
        elif found["retired"]:
            raise KgtoolError(f"{seen[-1]} was deleted from UMLS. Look for its name instead.")
        elif found["loaded"]:
            return seen[-1]
        else:
            break
    raise KgtoolError(f"The loaded UMLS has no concept {seen[-1]}. Check the CUI.")
