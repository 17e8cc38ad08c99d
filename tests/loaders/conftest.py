from contextlib import ExitStack

import pytest

from kgtool.loaders.staging import staging


@pytest.fixture
def stage(tmp_path_factory):
    """Run a reader: ``stage(read_mimic, folder)`` gives the staged tables."""
    with ExitStack() as opened:

        def run(read, *arguments, **options):
            staged = opened.enter_context(staging(tmp_path_factory.mktemp("staging")))
            read(staged, *arguments, **options)
            staged.rows = lambda query: sorted(staged.sql.execute(query).fetchall(), key=str)
            staged.dropped = {count.table: count.dropped for count in staged.counts}
            assert all(c.read == c.kept + sum(c.dropped.values()) for c in staged.counts)
            return staged

        yield run
